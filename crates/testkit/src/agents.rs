//! Putting a pinned agent into a world and pointing it at the scripted model.

use std::path::Path;

use serde_json::json;

use crate::{API_KEY, Agent, Response, World, pins, platform};

/// The name of the scripted model in agents that need one configured.
const MODEL: &str = "mock";

impl World {
    /// Puts `agent` on `PATH` under its usual name, set up to use the scripted model and to show no dialog.
    ///
    /// This overwrites the agent's settings file, so change that afterwards.
    #[track_caller]
    pub fn install(&self, agent: Agent) {
        require(agent);
        self.add_program(agent.pin().command, agent.executable());
        match agent {
            Agent::Dsh | Agent::OldestDsh => self.share_unpacked_dsh(),
            Agent::Claude => self.set_up_claude(),
            Agent::Codex => self.set_up_codex(),
            Agent::Grok => self.set_up_grok(),
            Agent::CodeBuddy => self.set_up_codebuddy(),
            Agent::OpenCode => self.set_up_opencode(),
            Agent::Acpx => self.install_node(),
        }
    }

    /// Puts the pinned `node` on `PATH`.
    pub fn install_node(&self) {
        self.add_program("node", installed(&pins::node()));
    }

    /// Puts the pinned `node` and its `npm` on `PATH`.
    #[track_caller]
    pub fn install_npm(&self) {
        self.install_node();
        let node = fs_err::canonicalize(pins::node()).expect("find Node");
        self.add_program("npm", installed(&node.with_file_name("npm")));
    }

    /// Puts the pinned `pnpm` on `PATH`, for `dsh plugin`.
    #[track_caller]
    pub fn install_pnpm(&self) {
        self.install_node();
        self.add_program("pnpm", installed(&pins::npm_prefix(pins::PNPM).join("node_modules/.bin/pnpm")));
    }

    /// Puts `python3` and `pip` on `PATH`, and lets them install the pinned DSH without a network.
    #[track_caller]
    pub fn offer_dsh_wheel(&self) {
        require(Agent::Dsh);
        // Python finds a virtual environment by the path that it was started with, so a link would not do.
        let python = fs_err::read_link(installed(&pins::python())).expect("find Python");
        let python = python.to_string_lossy().replace('\'', r"'\''");
        self.add_script("python3", &format!(r#"exec '{python}' "$@""#));
        self.add_script("pip", r#"exec python3 -m pip "$@""#);
        self.set_env("PIP_NO_INDEX", "1");
        self.set_env("PIP_FIND_LINKS", Agent::Dsh.wheels());
        self.share_unpacked_dsh();
    }

    /// Puts `npm` on `PATH`, with a registry on the scripted model's server that holds the pinned ECC.
    #[track_caller]
    pub fn offer_ecc(&self) {
        self.install_npm();
        let ((package, version), url) = (pins::ECC, self.model.url());
        let archive = fs_err::read(installed(&pins::ecc_archive())).expect("read ECC");
        let release = json!({ "name": package, "version": version, "dist": { "tarball": format!("{url}/ecc.tgz") } });
        let listing = json!({ "name": package, "versions": { version: release } });
        self.model.route(&format!("/{package}"), move |_| Response::json(200, &listing));
        self.model.route("/ecc.tgz", move |_| Response::new(200, "application/octet-stream", archive.clone()));
        self.set_env("npm_config_registry", url);
    }

    /// DSH unpacks 83 MB of libraries on its first start. It names them by content, so all worlds can share them.
    fn share_unpacked_dsh(&self) {
        let (shared, cache) = (pins::cache().join("dsh-unpacked"), self.home.join(".cache"));
        if !cache.join("pkg").exists() {
            fs_err::create_dir_all(&shared).expect("create the shared folder");
            fs_err::create_dir_all(&cache).expect("create the home's cache");
            platform::symlink(&shared, &cache.join("pkg")).expect("link the shared folder");
        }
    }

    fn set_up_claude(&self) {
        self.set_env("ANTHROPIC_API_KEY", API_KEY);
        self.set_env("ANTHROPIC_BASE_URL", self.model.url());
        self.set_env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        let state = json!({
            "hasCompletedOnboarding": true,
            "customApiKeyResponses": {"approved": [API_KEY[API_KEY.len() - 20..]]},
            "projects": {self.project.to_string_lossy(): {"hasTrustDialogAccepted": true}},
        });
        self.write(self.home.join(".claude.json"), format!("{state:#}\n"));
    }

    fn set_up_codex(&self) {
        self.set_env("MOCK_KEY", API_KEY);
        let (url, project) = (self.model.url(), self.project.display());
        let config = format!(
            r#"model_provider = "{MODEL}"
check_for_update_on_startup = false

[analytics]
enabled = false

[features]
plugins = false

[model_providers.{MODEL}]
name = "{MODEL}"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "MOCK_KEY"

[projects."{project}"]
trust_level = "trusted"
"#
        );
        self.write(self.home.join(".codex/config.toml"), config);
    }

    fn set_up_grok(&self) {
        self.set_env("XAI_API_KEY", API_KEY);
        self.set_env("GROK_DISABLE_AUTOUPDATER", "1");
        let url = self.model.url();
        let config = format!(
            r#"[models]
default = "{MODEL}"

[model.{MODEL}]
model = "{MODEL}"
base_url = "{url}/v1"
api_key = "{API_KEY}"
context_window = 200000
supports_reasoning_effort = true

[endpoints]
xai_api_base_url = "{url}/v1"
cli_chat_proxy_base_url = "{url}/v1"
"#
        );
        self.write(self.home.join(".grok/config.toml"), config);
    }

    fn set_up_opencode(&self) {
        self.set_env("MOCK_KEY", API_KEY);
        // At its start it waits for an `npm install`, which would retry for a minute without a network.
        self.set_env("npm_config_fetch_retries", "0");
        for name in ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"] {
            self.set_env(&format!("OPENCODE_DISABLE_{name}"), "1");
        }
        let provider = json!({
            "npm": "@ai-sdk/openai-compatible",
            "options": { "baseURL": format!("{}/v1", self.model.url()), "apiKey": "{env:MOCK_KEY}" },
            "models": { MODEL: {} },
        });
        let config = json!({ "model": format!("{MODEL}/{MODEL}"), "provider": { MODEL: provider } });
        self.write(self.home.join(".config/opencode/opencode.json"), config.to_string());
    }

    fn set_up_codebuddy(&self) {
        self.install_node();
        let folder = self.home.join(".codebuddy");
        self.set_env("CODEBUDDY_CONFIG_DIR", &folder);
        self.set_env("CODEBUDDY_API_KEY", API_KEY);
        self.set_env("CODEBUDDY_BASE_URL", self.model.url());
        self.set_env("DISABLE_AUTOUPDATER", "1");
        self.set_env("DISABLE_TELEMETRY", "1");
        let models = json!({"models": [{
            "id": MODEL,
            "name": MODEL,
            "vendor": "Scripted",
            "url": format!("{}/v1/chat/completions", self.model.url()),
            "apiKey": API_KEY,
            "supportsToolCall": true,
            "supportsReasoning": true,
            "maxInputTokens": 200_000,
        }]});
        self.write(folder.join("models.json"), format!("{models:#}\n"));
        let settings = json!({"model": MODEL, "trustedDirectories": [self.project]});
        self.write(folder.join("settings.json"), format!("{settings:#}\n"));
    }
}

#[track_caller]
fn require(agent: Agent) {
    installed(&agent.folder().join(pins::COMPLETE));
    installed(&agent.executable());
}

#[track_caller]
pub(crate) fn installed(path: &Path) -> &Path {
    assert!(path.exists(), "{} is missing: run `cargo xtask agents`", path.display());
    path
}
