// Keeps 96 MiB from keepLarge and 32 MiB from keepSmall.
package main

var kept [][]byte

//go:noinline
func fill(size int) {
	block := make([]byte, size)
	for at := 0; at < size; at += 1024 {
		block[at] = 1
	}
	kept = append(kept, block)
}

//go:noinline
func keepLarge() {
	for i := 0; i < 96; i++ {
		fill(1 << 20)
	}
}

//go:noinline
func keepSmall() {
	for i := 0; i < 32<<10; i++ {
		fill(1 << 10)
	}
}

func main() {
	keepLarge()
	keepSmall()
}
