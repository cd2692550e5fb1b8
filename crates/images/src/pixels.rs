//! Decoded images: scaling them, and encoding them again.

use std::error::Error;
use std::io::Cursor;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::{DynamicImage, Rgb, RgbImage};
use jpeg_encoder::{ColorType, Encoder};

use crate::Format;

/// The image with `side` as its longer side, on white.
pub(crate) fn shrink(image: DynamicImage, side: u32) -> Result<DynamicImage, Box<dyn Error>> {
    let large = on_white(image);
    let (width, height) = large.dimensions();
    let scaled = |length: u32| u32::try_from((u64::from(length) * u64::from(side)).div_ceil(width.max(height).into()));
    let mut small = RgbImage::new(scaled(width)?, scaled(height)?);
    Resizer::new().resize_typed(
        &TypedImageRef::<U8x3>::from_buffer(width, height, &large)?,
        &mut TypedImage::<U8x3>::from_buffer(small.width(), small.height(), &mut small)?,
        &ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Hamming)),
    )?;
    Ok(small.into())
}

/// Only JPEG has a `quality`.
pub(crate) fn encode(image: &DynamicImage, format: Format, quality: u8) -> Result<Vec<u8>, Box<dyn Error>> {
    let mut bytes = Vec::new();
    if format == Format::JPEG {
        let (width, height) = (image.width().try_into()?, image.height().try_into()?);
        Encoder::new(&mut bytes, quality).encode(&on_white(image.clone()), width, height, ColorType::Rgb)?;
    } else if image.color().has_alpha() {
        image.to_rgba8().write_to(&mut Cursor::new(&mut bytes), format.0)?;
    } else {
        image.to_rgb8().write_to(&mut Cursor::new(&mut bytes), format.0)?;
    }
    Ok(bytes)
}

/// Dropping the transparency would leave black print on black.
fn on_white(image: DynamicImage) -> RgbImage {
    if !image.color().has_alpha() {
        return image.into_rgb8();
    }
    let mut flat = RgbImage::new(image.width(), image.height());
    for (flat, clear) in flat.pixels_mut().zip(image.into_rgba8().pixels()) {
        let [red, green, blue, alpha] = clear.0;
        let ink = |value: u8| u8::try_from(u16::from(!value) * u16::from(alpha) / 255).unwrap_or(u8::MAX);
        *flat = Rgb([red, green, blue].map(|value| !ink(value)));
    }
    flat
}
