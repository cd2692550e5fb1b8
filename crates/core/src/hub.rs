//! Hub mode: whether a DSH job runs inside a DSH Web, and on which preset.

use serde::{Deserialize, Serialize};

use crate::{Mode, Refusal, Settings, Target, Tier};

/// The worker that takes a task unless another is named, and the only one that DSH Web stands in for. Any other on
/// the same driver has a program or a key of its own.
pub const WORKER: &str = "dsh";

/// The settings that were in force when a job was admitted, for each of its attempts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HubTerms {
    mode: Mode,
    preset_flash: String,
    preset_pro: String,
}

impl From<&Settings> for HubTerms {
    fn from(settings: &Settings) -> Self {
        let Settings { mode, preset_flash, preset_pro, .. } = settings;
        Self { mode: *mode, preset_flash: preset_flash.clone(), preset_pro: preset_pro.clone() }
    }
}

impl HubTerms {
    /// Which of the `running` DSH Webs takes the job, by its process id. The `holder` of the job's session comes
    /// before the mode, since no other process can write that session.
    pub fn place(&self, holder: Option<u32>, running: &[u32]) -> Result<Option<u32>, Refusal> {
        match (holder.filter(|holder| running.contains(holder)), self.mode, running.first()) {
            (Some(holder), ..) => Ok(Some(holder)),
            (None, Mode::Standalone, _) | (None, Mode::Auto, None) => Ok(None),
            (None, _, Some(hub)) => Ok(Some(*hub)),
            (None, Mode::Hub, None) => Err(Refusal::unavailable(
                "`mode` is `hub`, and no DSH Web with crew's plugin is running. Run `crew install dsh` and start \
                 `dsh web`, or let crew use its own DSH with `crew config set mode auto`.",
            )),
        }
    }

    /// The setting that chooses the target's preset, and its value. `None` leaves the choice to DSH.
    pub fn preset(&self, target: &Target) -> Option<(&'static str, &str)> {
        let (key, preset) = match target.model.as_deref().and_then(Tier::named_by).or(target.tier)? {
            Tier::Flash => ("preset_flash", self.preset_flash.trim()),
            Tier::Pro => ("preset_pro", self.preset_pro.trim()),
        };
        (!preset.is_empty() && !preset.eq_ignore_ascii_case("default")).then_some((key, preset))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_holder_of_a_session_comes_before_the_mode() {
        let place = |mode, holder, running: &[u32]| {
            HubTerms::from(&Settings { mode, ..Settings::default() }).place(holder, running).ok()
        };
        assert_eq!(place(Mode::Auto, None, &[7, 8]), Some(Some(7)));
        assert_eq!(place(Mode::Auto, Some(8), &[7, 8]), Some(Some(8)));
        assert_eq!(place(Mode::Auto, Some(8), &[]), Some(None));
        assert_eq!(place(Mode::Standalone, Some(8), &[7, 8]), Some(Some(8)));
        assert_eq!(place(Mode::Standalone, Some(9), &[7, 8]), Some(None));
        assert_eq!(place(Mode::Hub, Some(8), &[]), None);
    }
}
