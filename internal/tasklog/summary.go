package tasklog

import (
	"errors"
	"fmt"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/wire"
)

const (
	// sectionBytes is the most that the head holds of one section.
	sectionBytes = 4 << 10
	// streamedBytes is the most that it holds of artifacts that come in chunks, since each chunk
	// would decode and rewrite all those before it.
	streamedBytes = 512
)

// sections is a set of the four parts of a task.
type sections uint8

const (
	statusSection sections = 1 << iota
	metadataSection
	historySection
	artifactsSection
)

// summary is what a task's events add up to, as A2A 1.0 JSON that an answer can splice in. A
// section that outgrows sectionBytes is spilled: from then on only the log has it, so that
// an event never rewrites a long history.
type summary struct {
	_                                    struct{} `cbor:",toarray"`
	Status, Metadata, History, Artifacts []byte
	Messages                             int // in History
	Spilled                              sections
}

// decode returns the wanted sections that are not spilled.
func (s *summary) decode(info sdk.TaskInfo, wanted sections) (task sdk.Task, err error) {
	task.ID, task.ContextID = info.TaskID, info.ContextID
	var errs [4]error
	if s.Status != nil && wanted&statusSection != 0 {
		task.Status, errs[0] = wire.V1.DecodeStatus(s.Status)
	}
	if wanted&metadataSection != 0 {
		task.Metadata, errs[1] = wire.DecodeMetadata(s.Metadata)
	}
	if wanted&historySection != 0 {
		task.History, errs[2] = wire.V1.DecodeMessages(s.History)
	}
	if wanted&artifactsSection != 0 {
		task.Artifacts, errs[3] = wire.V1.DecodeArtifacts(s.Artifacts)
	}
	if err := errors.Join(errs[:]...); err != nil {
		return task, fmt.Errorf("task %s is damaged: %s", info.TaskID, err.Error())
	}
	return task, nil
}

// apply adds events, and returns the last status that they set, or nil.
func (s *summary) apply(info sdk.TaskInfo, entries []Entry) (status *sdk.TaskStatus, err error) {
	var touched sections
	streamed := false
	for _, entry := range entries {
		switch e := entry.Event.(type) {
		case *sdk.Task:
			*s, touched, status = summary{}, ^sections(0), &e.Status
		case *sdk.TaskStatusUpdateEvent:
			touched |= statusSection | historySection
			if len(e.Metadata) > 0 {
				touched |= metadataSection
			}
			s.Spilled &^= statusSection
			status = &e.Status
		case *sdk.TaskArtifactUpdateEvent:
			touched |= artifactsSection
			streamed = streamed || e.Append
		case *sdk.Message:
			touched |= statusSection | historySection
		}
	}
	touched &^= s.Spilled
	var f folder
	if f.task, err = s.decode(info, touched); err != nil {
		return nil, err
	}
	for _, entry := range entries {
		f.apply(entry.Event)
	}
	err = s.encode(&f.task, touched)
	if streamed && len(s.Artifacts) > streamedBytes {
		s.Artifacts, s.Spilled = nil, s.Spilled|artifactsSection
	}
	return status, err
}

func (s *summary) encode(task *sdk.Task, touched sections) (err error) {
	keep := func(section sections, into *[]byte, empty bool, appendTo func([]byte) ([]byte, error)) {
		if touched&section == 0 || err != nil {
			return
		}
		*into = nil
		if empty {
			return
		}
		if large(section, task) { // Encoding it would only show the same.
			s.Spilled |= section
			return
		}
		*into, err = Encoded(appendTo)
		if len(*into) > sectionBytes {
			*into = nil
			s.Spilled |= section
		}
	}
	keep(statusSection, &s.Status, false, func(dst []byte) ([]byte, error) { return wire.V1.AppendStatus(dst, task.Status) })
	keep(metadataSection, &s.Metadata, len(task.Metadata) == 0, func(dst []byte) ([]byte, error) { return wire.AppendMetadata(dst, task.Metadata) })
	keep(historySection, &s.History, len(task.History) == 0, func(dst []byte) ([]byte, error) { return wire.V1.AppendMessages(dst, task.History) })
	keep(artifactsSection, &s.Artifacts, len(task.Artifacts) == 0, func(dst []byte) ([]byte, error) { return wire.V1.AppendArtifacts(dst, task.Artifacts) })
	if touched&historySection != 0 {
		s.Messages = len(task.History)
	}
	if s.Spilled&statusSection != 0 { // its message will move to the history
		s.History, s.Spilled = nil, s.Spilled|historySection
	}
	return err
}

// large reports whether a section is plainly too large for the head.
func large(section sections, task *sdk.Task) bool {
	var part sdk.Task
	switch section {
	case statusSection:
		part.Status = task.Status
	case metadataSection:
		part.Metadata = task.Metadata
	case historySection:
		part.History = task.History
	case artifactsSection:
		part.Artifacts = task.Artifacts
	}
	return wire.Size(&part) > limits.SmallWork
}
