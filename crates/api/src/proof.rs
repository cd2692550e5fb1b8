//! How a caller proves that it is outside every sandbox: it creates a file in crew's state directory.
//!
//! The file's name holds the digest of a random nonce, and the call carries the nonce. A sandboxed process that can list
//! the directory learns only the digest, so it cannot use another process's file. The daemon accepts each file once.
//!
//! A daemon hands over to a newer build only for a caller whose proof it finds. The file's path and
//! [`Origin::proof`] must therefore be the same in every build.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Home, Origin};

const EXTENSION: &str = "proof";
/// Concurrent callers on a full disk take turns with the spare file.
const SPARE_RETRY_COUNT: u32 = 100;
const SPARE_RETRY_DELAY: Duration = Duration::from_millis(5);

/// The part of a proof that only its creator knows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProofSecret {
    /// As the caller sees it. In a PID namespace it differs from the socket's peer pid.
    pid: u32,
    nonce: String,
}

/// Valid until the daemon consumes it or it is dropped.
#[derive(Debug)]
pub(crate) struct Proof {
    secret: ProofSecret,
    path: PathBuf,
}

impl ProofSecret {
    fn compute_digest(&self) -> u64 {
        Sha256::digest(&self.nonce).iter().take(8).fold(0, |digest, byte| digest << 8 | u64::from(*byte))
    }

    fn get_path(&self, home: &Home) -> PathBuf {
        home.hubs_directory().join(format!("{}-{:x}.{EXTENSION}", self.pid, self.compute_digest()))
    }
}

impl Proof {
    /// Fails in a sandbox.
    pub(crate) async fn create(home: &Home) -> io::Result<Self> {
        let nonce = format!("{:016x}{:016x}", generate_random()?, generate_random()?);
        let secret = ProofSecret { pid: std::process::id(), nonce };
        let path = secret.get_path(home);
        let mut result = create_empty_file(&path);
        for _ in 0..SPARE_RETRY_COUNT {
            if !result.as_ref().is_err_and(is_disk_full) {
                break;
            }
            if fs_err::rename(get_spare_path(&path), &path).is_ok() {
                return Ok(Self { secret, path });
            }
            tokio::time::sleep(SPARE_RETRY_DELAY).await;
            result = create_empty_file(&path);
        }
        result.map(|()| Self { secret, path })
    }

    pub(crate) fn attach_to(&self, origin: &mut Origin) {
        origin.proof = Some(self.secret.compute_digest());
        origin.proof_secret = Some(self.secret.clone());
    }
}

impl Drop for Proof {
    fn drop(&mut self) {
        recycle_file(&self.path);
    }
}

/// Whether `origin` carries a valid proof. The proof is invalid afterwards.
pub fn consume_proof(home: &Home, origin: &Origin) -> bool {
    let secret = origin.proof_secret.as_ref().filter(|secret| origin.proof == Some(secret.compute_digest()));
    secret.is_some_and(|secret| recycle_file(&secret.get_path(home)))
}

/// Removes the files of callers that were killed during a call. Call it before the daemon listens.
pub fn remove_stale_proofs(home: &Home) {
    for path in home.hubs_directory().read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
        if path.extension().is_some_and(|extension| extension == EXTENSION) {
            recycle_file(&path);
        }
    }
}

/// Whether this process is denied write access to an existing state directory.
pub async fn is_sandboxed(home: &Home) -> bool {
    let is_denied =
        |error: io::Error| matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem);
    home.public_directory().exists() && Proof::create(home).await.is_err_and(is_denied)
}

fn generate_random() -> io::Result<u64> {
    getrandom::u64().map_err(|error| io::Error::other(error.to_string()))
}

fn create_empty_file(path: &Path) -> io::Result<()> {
    match (fs_err::File::create_new(path), path.parent()) {
        (Err(error), Some(directory)) if error.kind() == ErrorKind::NotFound => {
            fs_err::create_dir(directory).or_else(|error| if directory.is_dir() { Ok(()) } else { Err(error) })?;
            fs_err::File::create_new(path).map(drop)
        }
        (result, _) => result.map(drop),
    }
}

fn is_disk_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

/// An empty file needs no data block, but it needs an inode. Where none is left, a caller renames this file instead.
fn get_spare_path(proof_path: &Path) -> PathBuf {
    proof_path.with_file_name("spare")
}

/// Turns the proof file at `path` into the spare file. Returns false if there is no such file.
fn recycle_file(path: &Path) -> bool {
    fs_err::rename(path, get_spare_path(path)).or_else(|_| fs_err::remove_file(path)).is_ok()
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn create_home() -> (tempfile::TempDir, Home) {
        let directory = tempfile::tempdir().unwrap();
        let home = Home(directory.path().to_owned());
        home.create_state().unwrap();
        (directory, home)
    }

    fn create_proof(home: &Home) -> (Proof, Origin) {
        let (proof, mut origin) = (Proof::create(home).now_or_never().unwrap().unwrap(), Origin::default());
        proof.attach_to(&mut origin);
        (proof, origin)
    }

    #[test]
    fn a_proof_is_accepted_once() {
        let (_directory, home) = create_home();
        let (_proof, origin) = create_proof(&home);
        assert!(consume_proof(&home, &origin));
        assert!(!consume_proof(&home, &origin));
    }

    #[test]
    fn the_file_name_is_not_enough_to_use_or_invalidate_a_proof() {
        let (_directory, home) = create_home();
        let (proof, origin) = create_proof(&home);
        let file_name = proof.path.file_stem().unwrap().to_str().unwrap();
        let (pid, digest) = file_name.split_once('-').unwrap();
        for nonce in [None, Some(""), Some(digest), Some(file_name)] {
            let proof_secret = nonce.map(|nonce| ProofSecret { pid: pid.parse().unwrap(), nonce: nonce.to_owned() });
            let copy = Origin { proof: u64::from_str_radix(digest, 16).ok(), proof_secret, ..Origin::default() };
            assert!(!consume_proof(&home, &copy), "{nonce:?}");
        }
        assert!(consume_proof(&home, &origin));
    }

    #[test]
    fn a_dropped_or_stale_proof_is_rejected() {
        let (_directory, home) = create_home();
        let (dropped, origin) = create_proof(&home);
        drop(dropped);
        assert!(!consume_proof(&home, &origin));

        let (_stale, origin) = create_proof(&home);
        remove_stale_proofs(&home);
        assert!(!consume_proof(&home, &origin));
    }
}
