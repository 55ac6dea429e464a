// Calls functions with known arguments, on stacks that grow and in goroutines that are preempted.
//
//	values_go types | growing | preempted CALLS
package main

import (
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
)

var sink int

type Point struct{ X, Y int32 }

type Cache[K comparable] struct{ hits int }

//go:noinline
func (cache *Cache[K]) Find(key K, limit int) bool {
	var zero K
	cache.hits += limit
	return key == zero
}

//go:noinline
func Larger[T int | int8](a, b T) T {
	if a > b {
		return a
	}
	return b
}

//go:noinline
func mixed(small int8, text string, ratio float64, point Point, unused int, items []int, ok bool) (sum int, err error) {
	return int(small) + len(text) + int(ratio) + int(point.X+point.Y) + len(items) + len(strconv.FormatBool(ok)), nil
}

//go:noinline
func spilled(first int, pair [2]int, last uint16) int {
	return first + pair[0] + pair[1] + int(last)
}

// It has no stack check.
//
//go:noinline
func leaf(tag int) {
	sink += tag
}

//go:noinline
func descend(depth int, tag int) int {
	var frame [64]int
	frame[depth%64] = tag
	if depth > 1 {
		frame[0] += descend(depth-1, tag)
	}
	return frame[0]
}

func inGoroutines(work func(tag int)) {
	var group sync.WaitGroup
	for tag := 1; tag <= 4; tag++ {
		group.Add(1)
		go func(tag int) {
			defer group.Done()
			work(tag)
		}(tag)
	}
	group.Wait()
}

func main() {
	switch os.Args[1] {
	case "types":
		(&Cache[int]{}).Find(11, 12)
		(&Cache[uint8]{}).Find(13, 14)
		sink = Larger(15, 16) + int(Larger[int8](-17, 18))
		sink, _ = mixed(-1, "four", 0.5, Point{2, 3}, 4, make([]int, 5, 6), true)
		sink = spilled(7, [2]int{8, 9}, 10)
	case "growing":
		inGoroutines(func(tag int) { descend(100, tag) })
	case "preempted":
		calls, _ := strconv.Atoi(os.Args[2])
		var done int32
		go func() {
			for atomic.LoadInt32(&done) == 0 {
				runtime.GC()
			}
		}()
		inGoroutines(func(tag int) {
			for i := 0; i < calls; i++ {
				leaf(tag)
				if i%100 == 0 {
					descend(1, tag)
				}
			}
		})
		atomic.StoreInt32(&done, 1)
	}
}
