// Two threads that count in neighbouring elements of a slice, until both have seen the other move often enough.
package main

import (
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"
)

type Worker struct {
	id   int64
	hits int64
}

var done int32

func pin(index int) {
	var allowed, one [16]uint64
	runtime.LockOSThread()
	syscall.RawSyscall(syscall.SYS_SCHED_GETAFFINITY, 0, 128, uintptr(unsafe.Pointer(&allowed)))
	for cpu := 0; index >= 0; cpu++ {
		one = [16]uint64{}
		one[cpu/64] = 1 << (cpu % 64)
		index -= int(allowed[cpu/64] >> (cpu % 64) & 1)
	}
	syscall.RawSyscall(syscall.SYS_SCHED_SETAFFINITY, 0, 128, uintptr(unsafe.Pointer(&one)))
}

func main() {
	workers := make([]Worker, 2)
	var group sync.WaitGroup
	for i := range workers {
		group.Add(1)
		go func(index int) {
			defer group.Done()
			pin(index)
			for seen, meetings := int64(0), 0; meetings < 100 && atomic.LoadInt32(&done) == 0; {
				for turn := 0; turn < 20000; turn++ {
					atomic.AddInt64(&workers[index].hits, 1)
				}
				if other := atomic.LoadInt64(&workers[1-index].hits); other != seen {
					seen = other
					meetings++
				}
			}
			atomic.StoreInt32(&done, 1)
		}(i)
	}
	group.Wait()
}
