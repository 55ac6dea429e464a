// Calls whose stacks move, and whose goroutines change threads or panic.
package main

import (
	"sync"
	"time"
)

//go:noinline
func grow(levels int) int {
	var pad [64]int
	pad[levels%64] = levels
	if levels == 0 {
		return 0
	}
	return grow(levels-1) + pad[levels%64]
}

//go:noinline
func work(round int) int {
	time.Sleep(2 * time.Millisecond)
	if round%5 == 0 {
		panic(round)
	}
	return grow(40)
}

func try(round int) {
	defer func() { _ = recover() }()
	work(round)
}

func main() {
	var group sync.WaitGroup
	for round := 0; round < 50; round++ {
		group.Add(1)
		go func(round int) {
			defer group.Done()
			try(round)
		}(round)
	}
	group.Wait()
}
