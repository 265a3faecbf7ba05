package wire

import (
	"bytes"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-faster/jx"
)

// partDraft gathers a part's members, in either dialect's shape.
type partDraft struct {
	part *sdk.Part
	// surplus is the content after the first. The lenient reader makes a part of each.
	surplus []sdk.PartContent
	// blank is content that counts only when there is no other: clients that write every
	// field of a struct send "text":"" and "data":null beside the real one.
	blank    sdk.PartContent
	nullData bool
	// unknown holds the members that A2A does not define, for the lenient reader.
	unknown map[string]any
}

func (p *partDraft) add(content sdk.PartContent, blank bool) {
	switch {
	case blank:
		p.blank = content
	case p.part.Content == nil:
		p.part.Content = content
	default:
		p.surplus = append(p.surplus, content)
	}
}

func (r *reader) parts() sdk.ContentParts {
	var parts sdk.ContentParts
	r.each(func() { parts = r.appendPart(parts) })
	return parts
}

// appendPart reads a part. The lenient reader may make none or several of it.
func (r *reader) appendPart(parts sdk.ContentParts) sdk.ContentParts {
	if r.tolerates(jx.Object) {
		return append(parts, sdk.NewTextPart(r.text(r.scalar())))
	}
	p := partDraft{part: &sdk.Part{}}
	r.partMembers(&p, true)
	switch {
	case p.part.Content != nil && p.surplus == nil:
		r.settleData(p.part)
	case p.part.Content == nil && p.blank != nil:
		p.part.Content = p.blank
	case p.part.Content == nil && p.nullData && p.unknown == nil:
		p.part.Content = sdk.Data{}
	case r.isLenient():
		return r.appendOddPart(parts, &p)
	case r.dialect == V03:
		r.fail("must hold exactly one of text, data, file.bytes and file.uri")
	default:
		r.fail("must hold exactly one of text, data, raw and url")
	}
	return append(parts, p.part)
}

// appendOddPart keeps a part of an unknown kind as data, and splits one with several contents.
func (r *reader) appendOddPart(parts sdk.ContentParts, p *partDraft) sdk.ContentParts {
	r.deviate(BadPart)
	if p.part.Content == nil {
		if p.unknown == nil {
			return parts
		}
		if p.part.Filename != "" {
			p.unknown["name"], p.part.Filename = p.part.Filename, ""
		}
		p.part.Content = sdk.Data{Value: p.unknown}
	}
	parts = append(parts, p.part)
	for _, content := range p.surplus {
		next := *p.part
		next.Content = content
		parts = append(parts, &next)
	}
	return parts
}

func (r *reader) partMembers(p *partDraft, outermost bool) {
	for f := r.fields(); f.nextOrNull(); {
		if r.null() {
			p.nullData = p.nullData || string(f.name) == "data"
			continue
		}
		switch string(f.name) {
		case "text":
			text := r.string()
			p.add(sdk.Text(text), text == "")
		case "data":
			p.add(sdk.Data{Value: r.data()}, false)
		case "file":
			r.file(p)
		case "metadata":
			p.part.Metadata = r.metadata()
		case "kind", "type":
			r.skip()
		default:
			// Pydantic wraps a part in "root" when it is dumped without its schema.
			if string(f.name) == "root" && r.isLenient() && outermost && r.json.Next() == jx.Object {
				r.partMembers(p, false)
			} else {
				r.fileMember(&f, p)
			}
		}
	}
}

func (r *reader) data() any {
	if !r.isLenient() {
		return r.free(r.maxDepth() + 1) // One level more, for the object in which 0.3 wraps other values.
	}
	value := r.free(r.maxDepth())
	if !r.lenient.Proto03 {
		return value
	}
	if inner, wrapped := soleMember(value, "data"); wrapped && inner != nil {
		return inner
	}
	return value
}

func (r *reader) file(p *partDraft) {
	if r.tolerates(jx.Object) {
		text := r.text(r.scalar())
		p.add(sdk.Text(text), text == "")
		return
	}
	for f := r.fields(); f.next(); {
		r.fileMember(&f, p)
	}
}

// fileMember reads one of the members that describe a file, or an unknown one.
func (r *reader) fileMember(f *fields, p *partDraft) {
	switch string(f.name) {
	case "raw", "bytes", "filewithbytes":
		inProto := r.lenient.Proto03 && bytes.Equal(f.name, []byte("filewithbytes"))
		raw := r.base64()
		if inProto {
			raw = onceMore(raw)
		}
		p.add(sdk.Raw(raw), len(raw) == 0)
	case "url", "uri", "filewithuri":
		if url := r.string(); url != "" {
			p.add(sdk.URL(url), false)
		}
	case "filename", "name":
		p.part.Filename = r.string()
	case "mediatype", "mimetype":
		p.part.MediaType = r.string()
	default:
		if !r.isLenient() {
			r.skip()
			return
		}
		if p.unknown == nil {
			p.unknown = map[string]any{}
		}
		key := r.text(f.iter.Key())
		p.unknown[key] = r.free(r.maxDepth() - 1)
	}
}

// settleData unwraps a 0.3 data part's value, and holds what remains to the depth limit.
func (r *reader) settleData(p *sdk.Part) {
	data, ok := p.Content.(sdk.Data)
	if !ok {
		return
	}
	value, wrapped := data.Value, false
	if marked, _ := p.Metadata[wrappedData].(bool); marked && r.dialect == V03 {
		value, wrapped = soleMember(value, "value")
	}
	if wrapped {
		p.Content = sdk.Data{Value: value}
		delete(p.Metadata, wrappedData)
		if len(p.Metadata) == 0 {
			p.Metadata = nil
		}
	} else if depthOf(data.Value) > r.maxDepth() {
		r.failAt("data", tooDeep(r.maxDepth()))
	}
}

func depthOf(value any) int {
	deepest := 0
	switch value := value.(type) {
	case map[string]any:
		for _, item := range value {
			deepest = max(deepest, depthOf(item))
		}
	case []any:
		for _, item := range value {
			deepest = max(deepest, depthOf(item))
		}
	case verbatim:
		return value.depth
	default:
		return 0
	}
	return deepest + 1
}
