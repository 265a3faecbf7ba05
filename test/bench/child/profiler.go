//go:build ignore

// This file joins cmd/a2apush only in the benchmark's profiling build.
package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
)

// A line on standard input names the file of a CPU profile to start, and an empty one stops it.
func init() {
	go func() {
		var file *os.File
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			var err error
			if lines.Text() == "" {
				pprof.StopCPUProfile()
				err = errors.Join(file.Close(), writeHeapProfile(file.Name()+".heap"))
			} else if file, err = os.Create(lines.Text()); err == nil {
				err = pprof.StartCPUProfile(file)
			}
			fmt.Println(cmp.Or(err, errors.New("done")))
		}
	}()
}

func writeHeapProfile(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	runtime.GC() // the profile is as of the last collection
	return errors.Join(pprof.WriteHeapProfile(file), file.Close())
}
