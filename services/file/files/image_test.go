package files

import (
	"bytes"
	"image"
	"image/jpeg"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALargePhotoIsScaledDownAndTurnedUpright(t *testing.T) {
	t.Parallel()
	var wide bytes.Buffer
	require.NoError(t, jpeg.Encode(&wide, image.NewGray(image.Rect(0, 0, 2*scaledSide, 100)), nil))
	// An Exif segment with the one tag Orientation, whose 6 means a quarter turn.
	const turned = "\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"

	scaled, err := scaleDown(t.Context(), slices.Insert(wide.Bytes(), 2, []byte(turned)...))
	require.NoError(t, err)
	size, err := jpeg.DecodeConfig(bytes.NewReader(scaled))
	require.NoError(t, err)
	require.Equal(t, []int{50, scaledSide}, []int{size.Width, size.Height})
}
