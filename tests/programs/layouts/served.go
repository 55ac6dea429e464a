// As served.c.
package main

import (
	"os"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"
	"unsafe"
)

type server struct {
	limit, served int64
}

func pin(argument int) {
	var set [16]uint64
	cpu, _ := strconv.Atoi(os.Args[argument])
	set[cpu/64] = 1 << (cpu % 64)
	runtime.LockOSThread()
	syscall.RawSyscall(syscall.SYS_SCHED_SETAFFINITY, 0, 128, uintptr(unsafe.Pointer(&set)))
}

//go:noinline
func check(s *server) {
	for atomic.LoadInt64(&s.limit) != 0 {
	}
}

//go:noinline
func serve(s *server) {
	for i := 0; i < 100000000; i++ {
		atomic.AddInt64(&s.served, 1)
	}
}

func main() {
	s := &server{limit: 1}
	go func() {
		pin(1)
		check(s)
	}()
	pin(2)
	serve(s)
}
