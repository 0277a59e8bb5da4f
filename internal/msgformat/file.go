package msgformat

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/internal/entityid"
)

// A file that was uploaded to a provider gets a URL with one of these schemes. Only that provider can open it. Our own ids are told apart by their form.
const (
	openAIUpload    = "openai-file:"
	anthropicUpload = "anthropic-file:"
)

const (
	anyImage = "image/*"
	pdf      = "application/pdf"
)

// fileParts makes the part of a file, if it has a URL. A data URL's own media type wins.
func fileParts(address, mediaType, name string) []Part {
	if address == "" {
		return nil
	}
	id := strings.TrimPrefix(strings.TrimPrefix(address, openAIUpload), anthropicUpload)
	if _, ours := entityid.Entity("file").Parse(id); ours {
		return []Part{{Type: File, FileID: id, MediaType: mediaType, Name: name}}
	}
	if header, ok := dataHeader(address); ok {
		own, _, _ := strings.Cut(header, ";")
		mediaType = cmp.Or(own, mediaType)
	}
	return []Part{{Type: File, URL: address, MediaType: mediaType, Name: name}}
}

func dataURL(mediaType, base64Data string) string {
	return "data:" + mediaType + ";base64," + base64Data
}

func dataHeader(address string) (header string, ok bool) {
	rest, isData := strings.CutPrefix(address, "data:")
	header, _, hasBody := strings.Cut(rest, ",")
	return header, isData && hasBody
}

// file is a File part, taken apart for a codec. At most one of data, link and upload is set.
type file struct {
	name, mediaType string
	// id is that of our own upload.
	id string
	// data is in base64.
	data, link string
	// upload is the provider's id of the file.
	upload string
}

func fileOf(part Part, uploadScheme string) file {
	f := file{name: part.Name, mediaType: part.MediaType, id: part.FileID}
	header, isData := dataHeader(part.URL)
	switch {
	case isData:
		own, _, _ := strings.Cut(header, ";")
		f.mediaType = cmp.Or(own, f.mediaType)
		_, f.data, _ = strings.Cut(part.URL, ",")
		if !strings.HasSuffix(header, ";base64") {
			text, _ := url.PathUnescape(f.data)
			f.data = base64.StdEncoding.EncodeToString([]byte(text))
		}
	case strings.HasPrefix(part.URL, "https://"), strings.HasPrefix(part.URL, "http://"):
		f.link = part.URL
	case uploadScheme != "" && strings.HasPrefix(part.URL, uploadScheme):
		f.upload = strings.TrimPrefix(part.URL, uploadScheme)
	}
	return f
}

// url is empty if the file is neither in the message nor on the web.
func (f file) url() string {
	if f.data != "" {
		return dataURL(f.mediaType, f.data)
	}
	return f.link
}

// isImage reports whether it is an image of a type that models read.
func (f file) isImage() bool {
	switch f.mediaType {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return true
	default:
		return f.mediaType == anyImage && f.data == ""
	}
}

// text returns the contents of a text file that is in the message.
func (f file) text() string {
	if !strings.HasPrefix(f.mediaType, "text/") && f.mediaType != "application/json" {
		return ""
	}
	contents, err := base64.StdEncoding.DecodeString(f.data)
	if err != nil || !utf8.Valid(contents) {
		return ""
	}
	return string(contents)
}

// note stands for the file where a format cannot hold it.
func (f file) note() string {
	label := strings.TrimSpace(cmp.Or(f.name, f.id, f.mediaType, "unnamed") + " " + f.link)
	return strings.TrimSpace("[File: " + label + "]\n" + f.text())
}

// flatten is for the places that take only text.
func flatten(parts []Part) string {
	var texts []Part
	for _, part := range parts {
		if part.Type == File {
			part = Part{Type: Text, Text: fileOf(part, "").note()}
		}
		texts = append(texts, part)
	}
	return TextOf(texts)
}
