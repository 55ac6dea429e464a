// Inlined calls two deep in a method, for the tests of Go's function table.
package main

import "os"

type counter struct{ sum uint32 }

func mix(x uint32) uint32 { return (x*69069 + 1) ^ (x >> 7) }

func twice(x uint32) uint32 { return mix(mix(x)) }

//go:noinline
func (c *counter) spin() {
	for i := 0; i < 100000; i++ {
		c.sum = twice(c.sum)
	}
}

func main() {
	var c counter
	for i := 0; i < 500; i++ {
		c.spin()
	}
	os.Exit(int(c.sum & 0))
}
