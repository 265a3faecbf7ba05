package a2apush

import "github.com/a2apush/a2apush/internal/httpapi"

func (s *Server) wireConsole(httpapi.Router) {}
