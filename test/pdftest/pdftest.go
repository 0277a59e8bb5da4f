// Package pdftest writes small PDFs for tests.
package pdftest

import (
	"bytes"
	"fmt"
	"strings"
)

const font = `/Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >>`

// Text has a page for each line of ASCII text. An empty one is a page without text, as in a scan.
func Text(pages ...string) []byte { return write(pagesWith(pages), "") }

// Form has one page, with a label and a field that is filled in.
func Form(label, value string) []byte {
	objects := pagesWith([]string{label})
	objects[2] = strings.Replace(objects[2], "/Contents", "/Annots [5 0 R] /Contents", 1)
	return write(append(objects,
		fmt.Sprintf(`<< /Type /Annot /Subtype /Widget /FT /Tx /T (field) /V <%x> /F 4 /Rect [100 696 300 716] /AP << /N 6 0 R >> >>`, value),
		stream(`/Subtype /Form /BBox [0 0 200 20] /Resources << `+font+` >>`, fmt.Sprintf("BT /F 10 Tf 2 4 Td <%x> Tj ET", value)),
	), "")
}

// Encrypted needs a password.
func Encrypted() []byte {
	secret := strings.Repeat("5a", 32)
	return write(pagesWith([]string{"Secret"}), fmt.Sprintf(`/ID [<00> <00>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <%s> /U <%s> >>`, secret, secret))
}

// Endless has one page that draws a form ten times, which draws another ten times, and so on twenty deep.
func Endless() []byte {
	const depth = 20
	draw, next := strings.Repeat("/X Do ", 10), func(object int) string { return fmt.Sprintf(`/Resources << /XObject << /X %d 0 R >> >>`, object) }
	objects := []string{
		`<< /Type /Catalog /Pages 2 0 R >>`, `<< /Type /Pages /Count 1 /Kids [3 0 R] >>`,
		`<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R ` + next(5) + ` >>`, stream("", draw),
	}
	for range depth {
		objects = append(objects, stream(`/Subtype /Form /BBox [0 0 9 9] `+next(len(objects)+2), draw))
	}
	return write(objects, "")
}

func pagesWith(texts []string) []string {
	objects := []string{`<< /Type /Catalog /Pages 2 0 R >>`, ""}
	var kids []string
	for _, text := range texts {
		kids = append(kids, fmt.Sprintf("%d 0 R", len(objects)+1))
		objects = append(objects,
			fmt.Sprintf(`<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << %s >> /Contents %d 0 R >>`, font, len(objects)+2),
			stream("", fmt.Sprintf("BT /F 10 Tf 40 700 Td <%x> Tj ET", text)))
	}
	objects[1] = fmt.Sprintf(`<< /Type /Pages /Count %d /Kids [%s] >>`, len(kids), strings.Join(kids, " "))
	return objects
}

func stream(entries, content string) string {
	return fmt.Sprintf("<< %s /Length %d >>\nstream\n%s\nendstream", entries, len(content), content)
}

func write(objects []string, trailer string) []byte {
	var file, table bytes.Buffer
	file.WriteString("%PDF-1.4\n")
	for i, object := range objects {
		fmt.Fprintf(&table, "%010d 00000 n \n", file.Len())
		fmt.Fprintf(&file, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	fmt.Fprintf(&file, "xref\n0 %d\n0000000000 65535 f \n%strailer\n<< /Size %[1]d /Root 1 0 R %[3]s >>\nstartxref\n%d\n%%%%EOF\n",
		len(objects)+1, &table, trailer, file.Len())
	return file.Bytes()
}
