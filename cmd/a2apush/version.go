package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/a2apush/a2apush/store"
)

// version is set by a release build, with -ldflags "-X main.version=...".
var version string

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Println(versionLine())
	return err
}

func versionLine() string {
	built, _ := debug.ReadBuildInfo()
	return fmt.Sprintf("a2apush %s (%s, %s/%s, store format %d)", cmp.Or(version, built.Main.Version), runtime.Version(), runtime.GOOS, runtime.GOARCH, store.Format)
}
