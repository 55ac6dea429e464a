// go_stacks MILLISECONDS PHASE...: spends that much CPU time in each phase, on a stack that Go has switched to.
package main

// void c_work(void);
// void c_calls_back(void);
import "C"

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var sink int64

//go:noinline
func readsClock() {
	for i := 0; i < 10000; i++ {
		sink += time.Now().UnixNano()
	}
}

//go:noinline
func callsC() {
	C.c_work()
}

//go:noinline
func spin() {
	for i := int64(0); i < 200000; i++ {
		sink += i
	}
}

//export calledBack
func calledBack() {
	spin()
}

//go:noinline
func isCalledBack() {
	C.c_calls_back()
}

// The runtime does this on the thread's stack.
//
//go:noinline
func tracesItself() {
	var callers [16]uintptr
	for i := 0; i < 1000; i++ {
		sink += int64(runtime.Callers(0, callers[:]))
	}
}

//go:noinline
func recurse(depth int) int {
	var room [200]int
	room[depth%200] = depth
	if depth == 0 {
		return 0
	}
	return recurse(depth-1) + room[7]
}

//go:noinline
func grows() {
	done := make(chan int)
	go func() { done <- recurse(60) }()
	<-done
}

//go:noinline
func yields() {
	for i := 0; i < 1000; i++ {
		runtime.Gosched()
	}
}

type node struct{ next *node }

var list *node

// A worker goroutine's first function does the marking, on the thread's stack.
//
//go:noinline
func collects() {
	for i := 0; i < 50000; i++ {
		list = &node{list}
	}
	runtime.GC()
}

func cpuMilliseconds() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return (usage.Utime.Nano() + usage.Stime.Nano()) / 1e6
}

func main() {
	phases := map[string]func(){
		"clock": func() { readsClock() }, "cgo": func() { callsC() }, "callback": func() { isCalledBack() },
		"system": func() { tracesItself() }, "grow": func() { grows() }, "yield": func() { yields() },
		"collect": func() { collects() },
	}
	milliseconds, _ := strconv.ParseInt(os.Args[1], 10, 64)
	for _, name := range os.Args[2:] {
		for end := cpuMilliseconds() + milliseconds; cpuMilliseconds() < end; {
			phases[name]()
		}
	}
}
