//! Images as people have them, and files that only claim to be images.

#![cfg(test)]

use std::io::Cursor;
use std::path::Path;

use crew_images::{Format, Picture, digest, place};
use image::{DynamicImage, GenericImageView, ImageFormat, Rgb, RgbImage, Rgba, RgbaImage};

const FORMATS: [(ImageFormat, Format); 4] = [
    (ImageFormat::Png, Format::PNG),
    (ImageFormat::Jpeg, Format::JPEG),
    (ImageFormat::WebP, Format::WEBP),
    (ImageFormat::Gif, Format::GIF),
];

fn encoded(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Vec::new();
    image.into().write_to(&mut Cursor::new(&mut bytes), format).unwrap();
    bytes
}

fn red(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    encoded(RgbImage::from_pixel(width, height, Rgb([255, 0, 0])), format)
}

fn fitted(bytes: Vec<u8>) -> Result<Picture, String> {
    Picture::new(bytes, "it").and_then(Picture::for_models).map_err(|error| error.to_string())
}

fn pixels(picture: &Picture) -> DynamicImage {
    image::load_from_memory(picture.bytes()).unwrap()
}

#[test]
fn a_file_is_known_by_its_content_and_keeps_its_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("截图 1.JPG");
    for (written, format) in FORMATS {
        fs_err::write(&path, red(8, 4, written)).unwrap();
        let picture = Picture::read(&path).unwrap();
        assert_eq!((picture.format(), picture.digest()), (format, digest(&path).unwrap()));
        let fit = picture.clone().for_models().unwrap();
        assert_eq!(fit.bytes() == picture.bytes(), format != Format::GIF);
    }
}

#[test]
fn a_large_image_is_scaled_and_a_heavy_one_compressed() {
    assert_eq!(pixels(&fitted(red(4000, 40, ImageFormat::Jpeg)).unwrap()).dimensions(), (2000, 20));
    let thread = fitted(red(1, 9000, ImageFormat::Png)).unwrap();
    assert_eq!((thread.format(), pixels(&thread).dimensions()), (Format::PNG, (1, 2000)));

    let mut heavy = red(8, 8, ImageFormat::Png);
    heavy.resize(4_000_000, 0);
    assert!(fitted(heavy).unwrap().bytes().len() < 4000);
}

#[test]
fn a_photo_taken_sideways_is_turned_upright() {
    let exif = b"\xff\xe1\0\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let photo = red(16, 8, ImageFormat::Jpeg);
    assert_eq!(pixels(&fitted([&photo[..2], exif, &photo[2..]].concat()).unwrap()).dimensions(), (8, 16));
}

#[test]
fn every_format_converts_to_every_other() {
    for (from, _) in FORMATS {
        for (to, format) in FORMATS {
            let (picture, width, height) = Picture::new(red(8, 4, from), "it").unwrap().converted_to(format).unwrap();
            assert_eq!((image::guess_format(picture.bytes()).unwrap(), width, height), (to, 8, 4));
            assert!(matches!(pixels(&picture).get_pixel(0, 0).0, [240..=255, 0..16, 0..16, 255]), "{from:?} to {to:?}");
        }
    }
    let clear = encoded(RgbaImage::from_pixel(8, 8, Rgba([0; 4])), ImageFormat::Png);
    let (flat, ..) = Picture::new(clear, "it").unwrap().converted_to(Format::JPEG).unwrap();
    assert_eq!(pixels(&flat).get_pixel(0, 0).0, [255; 4]);
    assert_eq!(Format::named_by(Path::new("a.JPEG")).unwrap(), Format::JPEG);
    assert!(Format::named_by(Path::new("a.bmp")).is_err());
}

#[test]
fn bad_input_is_named() {
    let mut bomb = red(1, 1, ImageFormat::Gif);
    bomb[6..10].fill(0xff);
    let whole = red(64, 64, ImageFormat::Png);
    for (bytes, cause) in [
        (Vec::new(), "is empty"),
        (b"<html>502</html>".to_vec(), "is not a PNG, JPEG, WebP or GIF image"),
        (whole[..whole.len() / 2].to_vec(), "is damaged"),
        (bomb, "is 65535×65535, over the limit"),
    ] {
        let error = fitted(bytes).err().unwrap();
        assert!(error.contains(cause), "{error}");
    }
    let folder = tempfile::tempdir().unwrap();
    fs_err::File::create(folder.path().join("huge")).unwrap().set_len(1 << 30).unwrap();
    for (name, cause) in [("none", "does not exist"), ("", "is not a file"), ("huge", "limit of 64 MB")] {
        let error = digest(&folder.path().join(name)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_corrupted_file_is_refused_or_gives_a_sound_image() {
    let mut random = fastrand::Rng::with_seed(8);
    for (format, _) in FORMATS {
        for _ in 0..40 {
            let mut bytes = red(8, 8, format);
            let place = random.usize(..bytes.len());
            bytes[place] ^= 1 << random.u8(..2);
            if let Ok(picture) = fitted(bytes) {
                assert!(pixels(&picture).width() <= 2000);
            }
        }
    }
}

#[test]
#[cfg(unix)]
fn placing_replaces_only_when_asked_and_follows_no_link() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let root = tempfile::tempdir().unwrap();
    let root = root.path().canonicalize().unwrap();
    let path = root.join("new/folder/a.png");
    place(&path, b"first", false).unwrap();
    assert!(place(&path, b"second", false).unwrap_err().to_string().contains("exists"));
    assert_eq!(fs_err::read(&path).unwrap(), b"first");
    fs_err::set_permissions(&path, PermissionsExt::from_mode(0o640)).unwrap();
    place(&path, b"third", true).unwrap();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o640);

    symlink(root.join("new"), root.join("link")).unwrap();
    assert!(place(&root.join("link/folder/b.png"), b"led astray", true).is_err());
    symlink(&path, root.join("c.png")).unwrap();
    place(&root.join("c.png"), b"over the link", true).unwrap();
    assert_eq!(fs_err::read(&path).unwrap(), b"third");
    assert_eq!(fs_err::read_dir(root.join("new/folder")).unwrap().count(), 1, "no draft is left");
}
