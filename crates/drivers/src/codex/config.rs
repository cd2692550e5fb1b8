//! What crew lays over the user's config, for the process and for each thread. None of it is written to a file.

use crew_core::{Ability, Access, CREDENTIAL_VARIABLE, Failure, Worker};
use crew_sandbox::SandboxPolicy;
use serde_json::{Value, json};

use super::server::Server;
use crate::Turn;
use crate::lenient::Lenient;

/// The name of crew's permission profile, and of a roster entry's own provider.
const OWN: &str = "dsh-crew";

/// An empty folder in the server's own. See [`profile`].
pub(super) const UNREADABLE: &str = "unreadable";

const FOR_PROCESS: &[&str] = &[
    // Another process can resume a thread only once this one has unloaded it.
    "thread_unload_delay_secs=0",
    // These run programs or reach services outside the sandbox.
    "features.apps=false",
    "features.hooks=false",
    "features.plugins=false",
    "features.skill_mcp_dependency_install=false",
    "notify=[]",
    // Subagents and goals go on working after their turn has ended.
    "agents.enabled=false",
    "features.multi_agent=false",
    "features.goals=false",
    // Commands get the job's environment, which a login shell would change.
    "allow_login_shell=false",
    "features.shell_snapshot=false",
    "features.default_mode_request_user_input=true",
    "features.unbounded_connection_retries=false",
];

pub(super) fn arguments(worker: &Worker) -> Vec<String> {
    let mut settings: Vec<_> = FOR_PROCESS.iter().map(|setting| (*setting).to_owned()).collect();
    if let Some(url) = &worker.url {
        let fields = [("name", OWN), ("wire_api", "responses"), ("base_url", url.trim())];
        let fields = fields.into_iter().chain(worker.api_key_env.as_deref().map(|name| ("env_key", name)));
        // A JSON string is a TOML string too.
        settings.extend(fields.map(|(field, value)| format!("model_providers.{OWN}.{field}={}", json!(value))));
        settings.push(format!("model_provider={OWN}"));
    }
    let flags = settings.into_iter().flat_map(|setting| ["-c".to_owned(), setting]);
    ["app-server".to_owned()].into_iter().chain(flags).collect()
}

/// The parameters of `thread/start`, `thread/resume` and `thread/fork`.
///
/// A thread reads the project config of the folder that it opens in, and Codex records that folder as trusted.
/// So it opens in crew's folder and each turn moves to the job's, where it still finds `AGENTS.md`.
pub(super) async fn for_thread(server: &Server, turn: &Turn) -> Result<Value, Failure> {
    let mut config = json!({
        "projects": { server.folder.to_string_lossy(): { "trust_level": "trusted" } },
        "mcp_servers": tool_servers(server, turn),
        "shell_environment_policy": { "set": variables(turn) },
    });
    if let Some(policy) = turn.confinement.get_policy() {
        // This list replaces the user's own.
        let excluded =
            server.config["shell_environment_policy"]["exclude"].items().iter().filter_map(Lenient::owned_text);
        let own_credentials = policy.list_agent_credentials(&turn.unconfined_shell.environment);
        config["shell_environment_policy"]["exclude"] = excluded.chain(own_credentials).collect();
    }
    if let Some(effort) = effort(server, turn).await? {
        config["model_reasoning_effort"] = json!(effort);
    }
    // Codex reads files with its shell, and has no switch for its edit tool, so those two stay.
    if turn.withheld.contains(&Ability::Web) {
        config["web_search"] = json!("disabled");
    }
    if turn.image_work.is_some() {
        config["features.shell_tool"] = json!(false);
    }
    // These take the place of the user's own, which therefore come along.
    let instructions = turn.instructions.as_deref().map(|persona| {
        let users = server.config["developer_instructions"].as_str();
        users.map_or_else(|| persona.to_owned(), |users| format!("{users}\n\n{persona}"))
    });
    // Each of these retries is five requests. A provider with WebSockets needs them all to fall back to HTTP.
    let provider = server.provider();
    if provider["supports_websockets"] == false
        && provider["stream_max_retries"].is_null()
        && let Some(name) = server.config["model_provider"].as_str().filter(|name| !name.contains('.'))
    {
        // As a path, because a table here would replace one from the command line.
        config[format!("model_providers.{name}.stream_max_retries")] = json!(2);
    }
    let permissions = if turn.confinement.permits_vendor_sandbox() {
        config["permissions"][OWN] = profile(server, turn);
        OWN
    } else {
        ":danger-full-access"
    };
    Ok(json!({
        "cwd": server.folder,
        "runtimeWorkspaceRoots": [turn.cwd],
        "model": turn.target.model,
        "developerInstructions": instructions,
        "permissions": permissions,
        // Under `on-request`, a command that the sandbox blocks is neither asked about nor even reported.
        "approvalPolicy": { "granular": {
            "sandbox_approval": true,
            "rules": true,
            "request_permissions": true,
            "skill_approval": false,
            "mcp_elicitations": false,
        } },
        "approvalsReviewer": "user",
        "config": config,
    }))
}

fn profile(server: &Server, turn: &Turn) -> Value {
    let mut profile = json!({ "extends": ":read-only" });
    if turn.access == Access::Workspace {
        profile["extends"] = json!(":workspace");
        for path in turn.writable_paths.iter().chain(turn.package_cache.iter().flat_map(|cache| &cache.folders)) {
            profile["filesystem"][path.to_string_lossy().as_ref()] = json!("write");
        }
    }
    if turn.confinement.is_sandboxed() {
        // Codex keeps all of `.git` read-only. crew's sandbox protects its hooks and config, so commits can be allowed.
        let git_directory = turn.cwd.join(".git");
        if turn.access == Access::Workspace && git_directory.is_dir() {
            profile["filesystem"][git_directory.to_string_lossy().as_ref()] = json!("write");
            // With these entries, Codex sends an approval request instead of a write that crew's sandbox would reject.
            let protected_paths =
                turn.confinement.get_policy().into_iter().flat_map(SandboxPolicy::list_protected_paths);
            for path in
                protected_paths.filter(|path| path.starts_with(&git_directory) && path.exists() && !path.is_symlink())
            {
                profile["filesystem"][path.to_string_lossy().as_ref()] = json!("read");
            }
        }
    } else if let Some(policy) = turn.confinement.get_policy() {
        let protected =
            policy.list_protected_paths().filter(|path| path.exists()).map(|path| (path.to_owned(), "read"));
        for (path, access) in policy.list_hidden_trees().into_iter().map(|path| (path, "deny")).chain(protected) {
            profile["filesystem"][path.to_string_lossy().as_ref()] = json!(access);
        }
    }
    // A command that the user once chose to allow always would run outside the sandbox, unasked. Codex keeps it
    // inside when the profile forbids reading something. Not every sandbox can forbid that, so it is done only on need.
    if server.codex_home.join("rules").exists() {
        profile["filesystem"][server.folder.join(UNREADABLE).to_string_lossy().as_ref()] = json!("deny");
    }
    profile
}

/// Tables are merged, so the user's servers have to be switched off one by one.
fn tool_servers(server: &Server, turn: &Turn) -> Value {
    let users = server.config["mcp_servers"].as_object().into_iter().flatten();
    let mut servers: Value = users.map(|(name, _)| (name, json!({ "enabled": false }))).collect();
    if let Some(tools) = &turn.tools {
        servers[&tools.name] = json!({
            "enabled": true,
            // Otherwise the first model call does not wait for it.
            "required": true,
            "command": tools.program,
            "args": tools.arguments,
            "env": tools.variables.iter().cloned().collect::<Value>(),
            "default_tools_approval_mode": "approve",
            // Code mode would hand a long call back to the model after half a minute.
            "omit_tools_from": ["deferred", "code_mode"],
            "tool_timeout_sec": 3600,
        });
    }
    servers
}

fn variables(turn: &Turn) -> Value {
    let cache = turn.package_cache.iter().filter(|_| turn.access == Access::Workspace);
    let variables = cache.flat_map(|cache| cache.variables.clone());
    variables.chain([(CREDENTIAL_VARIABLE.to_owned(), turn.credential.clone())]).collect()
}

/// Codex sends any effort on unchecked, so only one that it lists for the model is given.
async fn effort<'a>(server: &'a Server, turn: &Turn) -> Result<Option<&'a str>, Failure> {
    let Some(effort) = turn.target.effort else { return Ok(None) };
    let models = server.models().await?;
    let model = match turn.target.model.as_deref().or(server.config["model"].as_str()) {
        Some(id) => models.iter().find(|model| model.id == id),
        None => models.first(),
    };
    Ok(model.and_then(|model| effort.nearest(model.efforts.iter().map(String::as_str))))
}
