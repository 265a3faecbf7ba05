package wire

import (
	"hash/maphash"
	"reflect"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
)

// Digest stands for a part that is only ever compared with others, as the data of a part. It means
// nothing to another process.
type Digest uint64

var digestSeed = maphash.MakeSeed()

// Digests returns a new list with a digest in place of each part.
func Digests(parts sdk.ContentParts) sdk.ContentParts {
	digests := make(sdk.ContentParts, len(parts))
	for i, part := range parts {
		digests[i] = sdk.NewDataPart(digestOf(part))
	}
	return digests
}

// IsDigest reports whether a part is one of those that [Digests] makes.
func IsDigest(part *sdk.Part) bool {
	_, is := part.Data().(Digest)
	return is
}

// SamePart reports whether two decoded parts, or their digests, have the same JSON.
func SamePart(a, b *sdk.Part) bool { return reflect.DeepEqual(a, b) || digestOf(a) == digestOf(b) }

func digestOf(part *sdk.Part) Digest {
	var hash maphash.Hash
	hash.SetSeed(digestSeed)
	frame := *part
	switch content := part.Content.(type) {
	case sdk.Text:
		_, _ = hash.WriteString(string(content)) // Writing to a hash never fails.
		frame.Content = sdk.Text("")
	case sdk.Raw:
		_, _ = hash.Write(content)
		frame.Content = sdk.Raw{}
	case sdk.Data:
		if digest, is := content.Value.(Digest); is {
			return digest
		}
	}
	text, _ := V1.AppendPart(nil, &frame) // Whatever was decoded can be encoded.
	_, _ = hash.Write(text)
	return Digest(hash.Sum64())
}
