//! An image in memory, as the bytes of its file.

use std::io::{Cursor, Read};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageReader, Rgb, RgbImage};

use crate::{Error, Format, file, pixels};

/// A few kilobytes of file can claim any size, so this is checked before anything is decoded.
const MAX_PIXELS: u64 = 128_000_000;
const MAX_DECODED_BYTES: u64 = 4 * MAX_PIXELS;

// What the strictest provider takes: Anthropic allows 5 MB once encoded, and 2000 pixels in a long conversation.
const MODEL_BYTES: usize = 3_500_000;
const MODEL_SIDE: u32 = 2000;

#[derive(Clone)]
pub struct Picture {
    /// For messages.
    name: String,
    format: Format,
    bytes: Vec<u8>,
}

impl Picture {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut bytes = Vec::new();
        file::open(path)?.read_to_end(&mut bytes)?;
        Self::new(bytes, &path.display().to_string())
    }

    pub fn new(bytes: Vec<u8>, name: &str) -> Result<Self, Error> {
        Ok(Self { format: Format::of(&bytes, name)?, name: name.to_owned(), bytes })
    }

    pub fn from_base64(text: &str, name: &str) -> Result<Self, Error> {
        let bytes = BASE64_STANDARD.decode(text.split_ascii_whitespace().collect::<String>());
        Self::new(bytes.map_err(|_| Error(format!("{name} is not base64.")))?, name)
    }

    /// A square of one colour, for testing whether a model can see.
    pub fn swatch(colour: [u8; 3]) -> Result<Self, Error> {
        Self::encode(&RgbImage::from_pixel(64, 64, Rgb(colour)).into(), Format::PNG, 0, "the test image")
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn base64(&self) -> String {
        BASE64_STANDARD.encode(&self.bytes)
    }

    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.format.media_type(), self.base64())
    }

    pub fn digest(&self) -> String {
        blake3::hash(&self.bytes).to_string()
    }

    /// Sound, upright and within every provider's limits. An image that is all of that keeps its bytes.
    pub fn for_models(self) -> Result<Self, Error> {
        let (mut image, orientation) = self.decode()?;
        let is_large = image.width().max(image.height()) > MODEL_SIDE;
        // Some providers refuse a GIF that moves, so they get its first frame.
        let is_plain = orientation == Orientation::NoTransforms && self.format != Format::GIF;
        if is_plain && !is_large && self.bytes.len() <= MODEL_BYTES {
            return Ok(self);
        }
        if is_large {
            let unfit = |error| Error(format!("{} cannot be scaled: {error}", self.name));
            image = pixels::shrink(image, MODEL_SIDE).map_err(unfit)?;
        }
        image.apply_orientation(orientation);
        // PNG keeps small print sharp. It is not worth trying on a photo, or on what was too heavy at this size.
        let stays_sharp = self.format != Format::JPEG && (is_large || self.bytes.len() <= MODEL_BYTES);
        let ways = [(Format::PNG, 0), (Format::JPEG, 85), (Format::JPEG, 50), (Format::JPEG, 20)];
        for (format, quality) in ways.into_iter().skip(usize::from(!stays_sharp)) {
            let smaller = Self::encode(&image, format, quality, &self.name)?;
            if smaller.bytes.len() <= MODEL_BYTES {
                return Ok(smaller);
            }
        }
        Err(Error(format!("{} cannot be made small enough for a model. Save a smaller copy.", self.name)))
    }

    /// Sound and in `format`, with its width and height.
    pub fn converted_to(self, format: Format) -> Result<(Self, u32, u32), Error> {
        let (mut image, orientation) = self.decode()?;
        image.apply_orientation(orientation);
        let converted = if format == self.format { self } else { Self::encode(&image, format, 92, &self.name)? };
        Ok((converted, image.width(), image.height()))
    }

    fn decode(&self) -> Result<(DynamicImage, Orientation), Error> {
        let too_large = |size: &str| {
            Error(format!(
                "{} is {size}over the limit of 128 megapixels or 512 MB of them. Save a smaller copy.",
                self.name
            ))
        };
        let unreadable = |error| match error {
            ImageError::Limits(_) => too_large(""),
            error => Error(format!("{} is damaged: {}", self.name, error.to_string().trim())),
        };
        // The JPEG decoder paints whatever is missing grey.
        if self.format == Format::JPEG && !is_whole_jpeg(&self.bytes) {
            return Err(Error(format!("{} is damaged: it ends before its image does.", self.name)));
        }
        let reader = ImageReader::with_format(Cursor::new(&self.bytes), self.format.0);
        let mut decoder = reader.into_decoder().map_err(unreadable)?;
        let (width, height) = decoder.dimensions();
        if u64::from(width) * u64::from(height) > MAX_PIXELS || decoder.total_bytes() > MAX_DECODED_BYTES {
            return Err(too_large(&format!("{width}×{height}, ")));
        }
        if width.min(height) == 0 {
            return Err(Error(format!("{} has no pixels.", self.name)));
        }
        let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
        Ok((DynamicImage::from_decoder(decoder).map_err(unreadable)?, orientation))
    }

    fn encode(image: &DynamicImage, format: Format, quality: u8, name: &str) -> Result<Self, Error> {
        let unfit = |error| Error(format!("{name} cannot be made a .{} file: {error}", format.extension()));
        Ok(Self { name: name.to_owned(), format, bytes: pixels::encode(image, format, quality).map_err(unfit)? })
    }
}

/// Whether an end marker follows the first scan. The segments before it are skipped, as they may hold a thumbnail.
fn is_whole_jpeg(bytes: &[u8]) -> bool {
    let mut rest = bytes.get(2..).unwrap_or_default();
    loop {
        rest = match rest {
            [0xff, 0xda, scan @ ..] => return scan.windows(2).any(|marker| marker == [0xff, 0xd9]),
            [0xff, 0x01..=0xfe, high, low, ..] => {
                rest.get(2 + usize::from(u16::from_be_bytes([*high, *low]))..).unwrap_or_default()
            }
            [_, padded @ ..] => padded,
            [] => return false,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jpeg_that_was_cut_short_is_damaged() {
        let noise = RgbImage::from_fn(64, 64, |x, y| Rgb([(x * y).to_le_bytes()[0]; 3])).into();
        let mut picture = Picture::encode(&noise, Format::JPEG, 90, "a.jpg").unwrap();
        picture.bytes.extend(b"a camera's trailer");
        assert!(picture.decode().is_ok());
        picture.bytes.truncate(picture.bytes.len() / 2);
        assert!(picture.decode().unwrap_err().to_string().contains("ends before"));
    }
}
