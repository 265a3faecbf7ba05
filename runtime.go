package a2apush

import "github.com/a2apush/a2apush/internal/httpapi"

type runtimePart struct{}

func (s *Server) wireRuntime(httpapi.Router) {}
