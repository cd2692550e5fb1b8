//! Crew's own share of a question about an image: the provider is an API on loopback that answers at once.

use crew_testkit::{Crew, Response, pictures};
use serde_json::json;

use super::measure::{median, row, time, time_command};

/// A provider that answers "seen".
pub(super) fn offer_eye(crew: Crew) {
    let answer = json!({ "choices": [{ "message": { "content": "seen" } }] });
    crew.model.route("/eye/chat/completions", move |_| Response::json(200, &answer));
    let base_url = format!("{}/eye", crew.model.url());
    crew.set("custom_providers", json!([{ "id": "eye", "type": "api", "base_url": base_url, "models": ["eye"] }]));
    crew.set("vision_provider", "eye");
}

pub(super) fn run(crew: Crew) {
    offer_eye(crew);
    let mut host = crew.mcp(&[]);
    for (kind, file) in [
        ("12-megapixel JPEG", pictures::grainy(4032, 3024, 112, "jpg")),
        ("1920×1080 PNG", pictures::grainy(1920, 1080, 40, "png")),
    ] {
        let (path, what) = (crew.root.join("image"), format!("{kind} of {:.1} MB", megabytes(file.len())));
        crew.write(&path, file);
        let mut ask = |question: u32, cached: bool| {
            let arguments = json!({ "image_path": path, "question": question.to_string() });
            time(|| assert_eq!(host.call("describe_image", &arguments)["cached"], cached))
        };
        let mut questions = 0..;
        let uncached = median(11, || ask(questions.next().unwrap_or_default(), false));
        row(&format!("`describe_image`, {what}"), uncached, "", "");
        row("The same, cached", median(41, || ask(0, true)), "", "");
        let mut command = crew.prepare(&["image", "describe", &path.to_string_lossy(), "0"]);
        row("The same, cached, as a command", median(41, || time_command(&mut command, "seen")), "", "");
    }
}

fn megabytes(bytes: usize) -> f64 {
    f64::from(u32::try_from(bytes).unwrap_or(u32::MAX)) / 1e6
}
