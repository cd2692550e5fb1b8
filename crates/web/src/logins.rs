//! Who is logged in. Codes and tokens are held as hashes, and in memory alone: once this process has let go of its
//! port, a token that a page sends to whoever takes the port is worth nothing.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crew_api::{Client, Error};
use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};

/// One-time codes, or tokens. Each stands for the client of the `crew web` that asked for it.
pub(crate) struct Secrets {
    lifetime: SignedDuration,
    issued: Mutex<VecDeque<Issued>>,
}

struct Issued {
    hash: [u8; 32],
    expires_at: Timestamp,
    client: Arc<Client>,
}

/// Past this the oldest is dropped.
const MAX_ISSUED: usize = 256;

impl Secrets {
    pub(crate) fn lasting(lifetime: SignedDuration) -> Self {
        Self { lifetime, issued: Mutex::default() }
    }

    pub(crate) fn issue(&self, client: Arc<Client>) -> Result<String, Error> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(Error::broken)?;
        let (secret, mut issued) = (hex::encode(bytes), self.unexpired());
        if issued.len() == MAX_ISSUED {
            issued.pop_front();
        }
        issued.push_back(Issued { hash: hash(&secret), expires_at: Timestamp::now() + self.lifetime, client });
        Ok(secret)
    }

    pub(crate) fn look_up(&self, secret: &str) -> Option<Arc<Client>> {
        let hash = hash(secret);
        self.unexpired().iter().find(|issued| issued.hash == hash).map(|issued| issued.client.clone())
    }

    /// As `look_up`, and the secret is spent.
    pub(crate) fn redeem(&self, secret: &str) -> Option<Arc<Client>> {
        let (hash, mut issued) = (hash(secret), self.unexpired());
        let place = issued.iter().position(|issued| issued.hash == hash)?;
        Some(issued.remove(place)?.client)
    }

    fn unexpired(&self) -> MutexGuard<'_, VecDeque<Issued>> {
        let (mut issued, now) = (self.issued.lock().unwrap_or_else(PoisonError::into_inner), Timestamp::now());
        issued.retain(|issued| issued.expires_at > now);
        issued
    }
}

fn hash(secret: &str) -> [u8; 32] {
    Sha256::digest(secret).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_worthless_once_spent_or_expired() {
        let client = Arc::new(Client::new().unwrap());
        let secrets = Secrets::lasting(SignedDuration::from_hours(1));
        let secret = secrets.issue(client.clone()).unwrap();
        assert!(secrets.look_up(&secret[1..]).is_none() && secrets.redeem(&secret).is_some());
        assert!(secrets.look_up(&secret).is_none());

        let fleeting = Secrets::lasting(SignedDuration::from_secs(-1));
        assert!(fleeting.look_up(&fleeting.issue(client).unwrap()).is_none());
    }
}
