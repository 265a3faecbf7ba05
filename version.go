package a2apush

import (
	"cmp"
	"runtime/debug"
)

// version is set by the release script.
var version string

// Version returns the version of this build.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" && info.Main.Path == "github.com/a2apush/a2apush" && info.Main.Version != "(devel)" {
		return cmp.Or(info.Main.Version, "dev")
	}
	return cmp.Or(version, "dev")
}
