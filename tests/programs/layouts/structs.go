// Prints the compiler's own account of its structs, as shapes.c does.
package main

import "unsafe"

type header struct {
	kind byte
	id   int64
}

type mixed struct {
	flag bool
	header
	name  string
	items []int32
	any   interface{}
	table map[string]int
	last  uint16
}

type record struct {
	key  int64
	name [120]byte
	hits int64
	note [120]byte
}

type server struct {
	limit, served int64
}

var theMixed mixed
var records [1024]record
var servers [8]server

func member(path string, offset, size uintptr) {
	print("\t", path, " ", 8*offset, " ", 8*size, "\n")
}

func main() {
	m := &theMixed
	print("mixed ", m, " ", unsafe.Sizeof(*m), "\n")
	member("flag", unsafe.Offsetof(m.flag), unsafe.Sizeof(m.flag))
	member("header.id", unsafe.Offsetof(m.id), unsafe.Sizeof(m.id))
	member("name", unsafe.Offsetof(m.name), unsafe.Sizeof(m.name))
	member("items", unsafe.Offsetof(m.items), unsafe.Sizeof(m.items))
	member("any", unsafe.Offsetof(m.any), unsafe.Sizeof(m.any))
	member("table", unsafe.Offsetof(m.table), unsafe.Sizeof(m.table))
	member("last", unsafe.Offsetof(m.last), unsafe.Sizeof(m.last))
	records[m.last].hits += servers[m.last].limit
}
