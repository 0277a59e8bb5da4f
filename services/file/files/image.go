package files

import (
	"bytes"
	"context"
	"encoding/base64"
	"image"
	_ "image/gif" // These three register their decoders.
	"image/jpeg"
	_ "image/png"
	"io"

	"github.com/disintegration/imaging"
	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp"
	"golang.org/x/sync/semaphore"

	"github.com/threadkeep/threadkeep/internal/doctext"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/file/domain"
)

const (
	// Every provider takes an image within these two: 5 MB in base64, and 8,000 pixels a side.
	maxImageBytes, maxImageSide = 3_700_000, 8000
	// A larger one is scaled down to scaledSide, which is about what models look at, unless it has over maxPixels.
	scaledSide, maxPixels = 1568, 50_000_000
)

var errBadImage = doctext.ErrNoText.Saying("The image is damaged, or has more than 50 megapixels.")

// scaling lets one image at a time be unpacked, as the process has one memory.
var scaling = semaphore.NewWeighted(1)

// imageURL returns an image as a data URL that no provider refuses for its size.
func (s *Service) imageURL(ctx context.Context, tenant access.Tenant, file domain.File) (string, error) {
	content, err := s.open(ctx, tenant, file)
	if err != nil {
		return "", err
	}
	defer content.Close()
	data, err := io.ReadAll(content)
	if err != nil {
		return "", err
	}
	size, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil || size.Width*size.Height > maxPixels {
		return "", errBadImage
	}
	if len(data) > maxImageBytes || max(size.Width, size.Height) > maxImageSide {
		if data, err = scaleDown(ctx, data); err != nil {
			return "", err
		}
		file.MediaType = "image/jpeg"
	}
	return "data:" + file.MediaType + ";base64," + base64.StdEncoding.EncodeToString(data), nil
}

func scaleDown(ctx context.Context, data []byte) ([]byte, error) {
	if err := scaling.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer scaling.Release(1)
	// A phone stores a photo sideways, with a tag that the scaled copy will lack.
	large, err := imaging.Decode(bytes.NewReader(data), imaging.AutoOrientation(true))
	if err != nil {
		return nil, errBadImage
	}
	size := large.Bounds().Size()
	side := max(size.X, size.Y, scaledSide)
	small := image.NewRGBA(image.Rect(0, 0, max(size.X*scaledSide/side, 1), max(size.Y*scaledSide/side, 1)))
	draw.Draw(small, small.Bounds(), image.White, image.Point{}, draw.Src)
	draw.ApproxBiLinear.Scale(small, small.Bounds(), large, large.Bounds(), draw.Over, nil)
	var out bytes.Buffer
	err = jpeg.Encode(&out, small, &jpeg.Options{Quality: 85})
	return out.Bytes(), err
}
