//! The four formats that every provider takes.

use std::path::Path;

use image::ImageFormat;

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Format(pub(crate) ImageFormat);

impl Format {
    pub const PNG: Self = Self(ImageFormat::Png);
    pub const JPEG: Self = Self(ImageFormat::Jpeg);
    pub const WEBP: Self = Self(ImageFormat::WebP);
    pub const GIF: Self = Self(ImageFormat::Gif);

    /// The format that a file's name asks for.
    pub fn named_by(path: &Path) -> Result<Self, Error> {
        ImageFormat::from_path(path).ok().and_then(Self::supported).ok_or_else(|| {
            Error(format!("{} does not name a format. End it in .png, .jpg, .webp or .gif.", path.display()))
        })
    }

    /// The format of a file that starts with these bytes.
    pub(crate) fn of(start: &[u8], name: &str) -> Result<Self, Error> {
        image::guess_format(start).ok().and_then(Self::supported).ok_or_else(|| {
            Error(match start {
                [] => format!("{name} is empty."),
                _ => format!("{name} is not a PNG, JPEG, WebP or GIF image."),
            })
        })
    }

    pub fn media_type(self) -> &'static str {
        self.0.to_mime_type()
    }

    pub fn extension(self) -> &'static str {
        self.0.extensions_str()[0]
    }

    fn supported(format: ImageFormat) -> Option<Self> {
        Some(Self(format)).filter(|format| [Self::PNG, Self::JPEG, Self::WEBP, Self::GIF].contains(format))
    }
}
