//! Applying a job's worktree, whatever became of the job, and again when a kill gets in the way.

use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{Run, Victim, says, token_in};
use crate::{id_of, wait_until};

/// The old daemon gives way to the first call of the new build, which comes within this time.
const HANDOVER: SignedDuration = SignedDuration::from_secs(10);

impl Run<'_> {
    pub(super) fn worktree_home(&self, job: &Value) -> PathBuf {
        self.crew.folder().join("state/workspaces/worktrees").join(id_of(job))
    }

    /// Work that the worktree holds has to arrive, and the worktree has to go.
    pub(super) fn apply(&self, job: &Value) {
        let (id, folder) = (id_of(job), Path::new(job["cwd"].as_str().expect("a job has a folder")));
        let token = job["task"].as_str().and_then(token_in).expect("each task has a token");
        let copy = self.worktree_home(job).join("tree").join(folder.file_name().expect("the folder has a name"));
        let has_work = job["status"] == "done" || copy.join(token).exists();
        let began = Timestamp::now();
        let (mut command, mut was_killed) = ("apply", false);

        wait_until(&format!("the worktree of {id} to be settled"), || {
            let Some(answer) = self.cli(folder, &[command, id]) else {
                was_killed = true;
                return false;
            };
            let error = &answer["error"];
            let lost_runner = self.has_killed(|kill| kill.is(Victim::Runner, id) && kill.before >= began);
            // A client repeats its call to a new daemon.
            let was_repeated = was_killed
                || self.has_killed(|kill| kill.victim == Victim::Daemon && kill.before >= began)
                || self.ledger().upgraded_at.is_some_and(|at| began < at + HANDOVER);
            let is_arrived = folder.join(token).exists();
            if answer["code"] == "cwd-lock"
                || says(error, "being applied") && was_repeated
                || says(error, "runner died") && lost_runner
            {
                return false;
            }
            // It was never finished, or has gone without the daemon's hearing of it.
            if says(error, "no worktree named") && (!has_work || is_arrived && (lost_runner || was_repeated)) {
                command = "discard";
                return false;
            }
            let is_settled = error.is_null()
                || says(error, "ed already") && was_repeated
                || says(error, "changed nothing") && !has_work;
            self.expect(is_settled && (is_arrived || !has_work), || {
                format!("`crew {command}` gave {answer} for {job}")
            });
            true
        });
        self.ledger().settled.insert(id.to_owned());
    }
}
