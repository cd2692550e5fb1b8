//! One running app server, and what it says of the user's set-up.

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

use crew_core::{ErrorKind, Failure, Model};
use crew_library::Shelf;
use crew_sandbox::Confinement;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::config;
use super::rpc::Rpc;
use crate::json_lines::JsonLines;
use crate::lenient::{Lenient, texts_of};
use crate::process::starting;
use crate::{Launch, Spawner};

/// How long a model may take to begin its first answer, unless the provider's entry sets an idle limit.
const FIRST_ANSWER_LIMIT: Duration = Duration::from_mins(2);

pub(super) struct Server {
    pub(super) name: String,
    pub(super) rpc: Rpc,
    pub(super) confinement: Confinement,
    pub(super) version: Option<String>,
    /// An empty folder of crew's own, which has no project config.
    pub(super) folder: PathBuf,
    pub(super) codex_home: PathBuf,
    /// The user's config, with crew's flags over it.
    pub(super) config: Value,
    /// The default comes first.
    models: OnceCell<Vec<Model>>,
    skills: RefCell<Option<Shelf>>,
}

impl Server {
    pub(super) async fn start(launch: &Launch, spawner: &Spawner, confinement: &Confinement) -> Result<Self, Failure> {
        let folder = launch.folder.join("codex");
        fs_err::create_dir_all(folder.join(config::UNREADABLE))?;
        let process =
            spawner.spawn(launch, config::arguments(&launch.worker), &launch.environment, &folder, confinement)?;
        let rpc = Rpc::new(JsonLines::new(&launch.name, process));
        let handshake = async {
            let client = json!({ "name": "dsh-crew", "version": env!("CARGO_PKG_VERSION") });
            let capabilities = json!({ "experimentalApi": true, "optOutNotificationMethods": UNUSED_NOTIFICATIONS });
            let greeting =
                rpc.call("initialize", &json!({ "clientInfo": client, "capabilities": capabilities })).await?;
            rpc.send(&json!({ "method": "initialized" }));
            let (account, config) = (rpc.call("account/read", &json!({})), rpc.call("config/read", &json!({})));
            // Where the account cannot be read, the first model call tells.
            Ok((greeting, account.await.unwrap_or_default(), config.await?["config"].take()))
        };
        let (greeting, account, config) = starting(&launch.name, handshake).await?;
        let server = Self {
            name: launch.name.clone(),
            rpc,
            confinement: confinement.clone(),
            // The user agent reads "dsh-crew/0.183.0 (…)", with Codex's version.
            version: greeting["userAgent"].text().split(['/', ' ']).nth(1).map(str::to_owned),
            folder,
            codex_home: greeting["codexHome"].text().into(),
            config,
            models: OnceCell::new(),
            skills: RefCell::default(),
        };
        let missing_key = server.provider()["env_key"].as_str().filter(|name| launch.environment.get(name).is_none());
        let cause = match missing_key {
            Some(name) => format!("Codex has no key: {name} is not set"),
            None if account["requiresOpenaiAuth"] == true && account["account"].is_null() => {
                "Codex is not logged in".to_owned()
            }
            None => return Ok(server),
        };
        Err(Failure::from_provider(ErrorKind::Auth, cause, &server.login()))
    }

    /// The provider's entry in the config. A built-in provider has none.
    pub(super) fn provider(&self) -> &Value {
        &self.config["model_providers"][self.config["model_provider"].text()]
    }

    /// How this worker gets a good key.
    pub(super) fn login(&self) -> String {
        match self.provider()["env_key"].as_str() {
            Some(name) => format!("Set {name} to a valid key, {}.", crate::launch::key_places()),
            None => "Run `codex login`.".to_owned(),
        }
    }

    /// For every thread of this server.
    pub(super) async fn offer_skills(&self, skills: Option<&Shelf>) -> Result<(), Failure> {
        if self.skills.borrow().as_ref() != skills {
            let roots = json!({ "extraRoots": Vec::from_iter(skills.map(Shelf::skills)) });
            starting(&self.name, self.rpc.call("skills/extraRoots/set", &roots)).await?;
            self.skills.replace(skills.cloned());
        }
        Ok(())
    }

    pub(super) fn first_answer_limit(&self) -> Duration {
        self.provider()["stream_idle_timeout_ms"].as_u64().map_or(FIRST_ANSWER_LIMIT, Duration::from_millis)
    }

    /// Codex would drop an image in silence. A model that it does not list counts as taking them, as it does for Codex.
    pub(super) async fn is_blind(&self, model: Option<&str>) -> Result<bool, Failure> {
        let (listed, model) = (self.list_models().await?, model.or(self.config["model"].as_str()));
        let entry = listed.iter().find(|entry| model.is_none_or(|model| entry["model"] == model));
        let inputs = entry.and_then(|entry| entry["inputModalities"].as_array());
        Ok(inputs.is_some_and(|inputs| !inputs.contains(&json!("image"))))
    }

    /// The default comes first.
    async fn list_models(&self) -> Result<Vec<Value>, Failure> {
        let reply = starting(&self.name, self.rpc.call("model/list", &json!({ "limit": 1000 }))).await?;
        let mut listed = reply["data"].items().to_vec();
        listed.sort_by_key(|model| model["isDefault"] != true);
        Ok(listed)
    }

    pub(super) async fn models(&self) -> Result<&[Model], Failure> {
        let list = async || {
            let listed = self.list_models().await?;
            let model = |listed: &Value| Model {
                id: listed["model"].text().to_owned(),
                provider: None,
                efforts: texts_of(&listed["supportedReasoningEfforts"], "reasoningEffort"),
            };
            Ok(listed.iter().map(model).collect())
        };
        self.models.get_or_try_init(list).await.map(Vec::as_slice)
    }
}

/// The bulky ones among those that crew does not read.
const UNUSED_NOTIFICATIONS: [&str; 3] = ["item/commandExecution/outputDelta", "thread/started", "turn/diff/updated"];
