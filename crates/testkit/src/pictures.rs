//! Image files for tests, and finding them in model requests.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{ImageFormat, Rgb, RgbImage};
use serde_json::json;

use crate::{Model, Response};

/// An image of one colour, in the format that `extension` names.
pub fn plain(width: u32, height: u32, colour: [u8; 3], extension: &str) -> Vec<u8> {
    encode(&RgbImage::from_pixel(width, height, Rgb(colour)), extension)
}

/// A gradient under as much noise as `grain` says, which decides how heavy the file is.
pub fn grainy(width: u32, height: u32, grain: u8, extension: &str) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let shade = |place: u32| u8::try_from(place / 32 % 128).expect("it is below 128");
    let pixel = |x, y| Rgb([shade(x), shade(y), 100].map(|value| value.saturating_add(random.u8(..=grain))));
    encode(&RgbImage::from_fn(width, height, pixel), extension)
}

fn encode(image: &RgbImage, extension: &str) -> Vec<u8> {
    let (mut bytes, format) = (Vec::new(), ImageFormat::from_extension(extension).expect("a known format"));
    image.write_to(&mut Cursor::new(&mut bytes), format).expect("encode the image");
    bytes
}

pub fn base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

/// The format, size and first pixel of an image, as in `png 8x4 [255, 0, 0]`.
#[track_caller]
pub fn summary(bytes: &[u8]) -> String {
    let format = image::guess_format(bytes).expect("an image").extensions_str()[0];
    let image = image::load_from_memory(bytes).expect("a sound image").into_rgb8();
    format!("{format} {}x{} {:?}", image.width(), image.height(), image.get_pixel(0, 0).0)
}

impl Model {
    /// Answers `/v1/images/generations` with this file.
    pub fn draws(&self, file: &[u8]) {
        let reply = json!({ "created": 1, "data": [{ "b64_json": base64(file) }] });
        self.route("/v1/images/generations", move |_| Response::json(200, &reply));
    }
}
