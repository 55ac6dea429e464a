// As served.c.
package main

import "sync/atomic"

type server struct {
	limit, served int64
}

//go:noinline
func check(s *server) {
	for atomic.LoadInt64(&s.limit) != 0 {
	}
}

//go:noinline
func serve(s *server) {
	for i := 0; i < 30000000; i++ {
		atomic.AddInt64(&s.served, 1)
	}
}

func main() {
	s := &server{limit: 1}
	go check(s)
	serve(s)
}
