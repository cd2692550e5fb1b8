//! The default lists of the policy. Entries are [templates](crate::template) or variable patterns.

/// Credentials, histories, and the sockets of services that would run a command outside the sandbox.
#[rustfmt::skip]
pub(crate) const HIDDEN_PATHS: &[&str] = &[
    // SSH and GPG
    "~/.ssh", "~/.gnupg", "$GNUPGHOME", "$SSH_AUTH_SOCK", "/tmp/ssh-*", "/etc/ssh/ssh_host_*",
    // Cloud providers and infrastructure
    "~/.aws", "~/.azure", "~/.config/gcloud", "~/.gsutil", "~/.boto", "~/.s3cfg", "~/.oci", "~/.aliyun", "~/.tccli",
    "~/.config/doctl", "~/.config/hcloud", "~/.config/rclone", "~/.config/.wrangler", "~/.fly/config.yml",
    "~/.terraform.d/credentials.tfrc.json", "~/.terraformrc", "~/.pulumi/credentials.json", "~/.vault-token",
    "~/.config/sops", "~/.pgpass", "~/.my.cnf", "~/.pypirc", "~/.cache/huggingface/token", "$AWS_CONFIG_FILE",
    "$AWS_SHARED_CREDENTIALS_FILE", "$AWS_WEB_IDENTITY_TOKEN_FILE", "$AZURE_CONFIG_DIR", "$CLOUDSDK_CONFIG",
    "$GOOGLE_APPLICATION_CREDENTIALS",
    // Kubernetes and containers
    "~/.kube", "$KUBECONFIG", "~/.minikube", "~/.config/helm", "/run/secrets", "~/.docker", "$DOCKER_CONFIG",
    "~/.config/containers/auth.json", "~/.colima", "~/.orbstack", "/var/run/docker.sock", "/run/containerd",
    "/run/podman", "/run/libvirt", "/var/snap/lxd/common/lxd/unix.socket",
    // Git and forges
    "~/.git-credentials", "~/.config/git/credentials", "~/.git-credential-cache", "~/.cache/git/credential",
    "~/.netrc", "$NETRC", "~/.authinfo*", "~/.config/gh", "$GH_CONFIG_DIR", "~/.config/hub", "~/.config/glab-cli",
    "~/.config/tea",
    // Password managers and keyrings
    "/tmp/krb5cc_*", "~/.password-store", "$PASSWORD_STORE_DIR", "~/.local/share/gopass", "~/.op", "~/.config/op", "~/.1password",
    "~/.config/1Password", "~/.config/Bitwarden*", "~/.config/keepassxc", "~/.local/share/keyrings",
    "~/.local/share/kwalletd", "~/.pki", "~/Library/Keychains", "~/Library/Application Support/Bitwarden*",
    "~/Library/Group Containers/2BUA8C4S2C.com.1password", "$APPDATA/Microsoft/Credentials",
    // Browser profiles
    "~/.mozilla", "~/.config/mozilla", "~/.thunderbird", "~/.config/google-chrome*", "~/.config/chromium",
    "~/.config/BraveSoftware", "~/.config/microsoft-edge*", "~/.config/vivaldi", "~/.config/opera", "~/snap/firefox",
    "~/snap/chromium", "~/.var/app", "~/Library/Safari", "~/Library/Cookies", "~/Library/Application Support/Google",
    "~/Library/Application Support/Firefox", "~/Library/Application Support/Chromium",
    "~/Library/Application Support/BraveSoftware", "~/Library/Application Support/Microsoft Edge",
    "$LOCALAPPDATA/Google/Chrome/User Data", "$LOCALAPPDATA/Microsoft/Edge/User Data", "$APPDATA/Mozilla",
    // Shell histories
    "~/.bash_history", "~/.zsh_history", "~/.zhistory", "~/.zsh_sessions", "~/.bash_sessions", "~/.sh_history",
    "~/.history", "$HISTFILE", "~/.local/share/fish/fish_history", "~/.local/share/atuin", "~/.python_history",
    "~/.node_repl_history", "~/.psql_history", "~/.mysql_history",
    // Session buses, service managers, terminal multiplexers and display servers
    "$XDG_RUNTIME_DIR", "/run/user", "/run/dbus", "/run/systemd/private", "/tmp/tmux-*", "$TMUX_TMPDIR/tmux-*",
    "/run/WSL", "/run/screen", "/tmp/zellij-*", "/tmp/vscode-*", "/tmp/.X11-unix", "~/.Xauthority", "$XAUTHORITY",
    // The default location of crew's own files, which matters when CREW_HOME names another one.
    "~/.config/dsh-crew",
];

/// Toolchains inside hidden directories.
pub(crate) const READABLE_PATHS: &[&str] = &["$XDG_RUNTIME_DIR/fnm_multishells", "~/.docker/bin"];

pub(crate) const TEMPORARY_DIRECTORIES: &[&str] = &["/tmp", "/var/tmp", "$TMPDIR"];

/// Files and directories in a project that an unconfined program executes or obeys. Git's are in [`crate::git`].
#[rustfmt::skip]
pub(crate) const PROTECTED_PROJECT_ENTRIES: &[&str] = &[
    ".claude", ".codex", ".grok", ".dsh", ".gemini", ".codebuddy", ".workbuddy", ".opencode", ".qwen", ".kimi",
    ".cursor", ".mcp.json", "opencode.json", "opencode.jsonc", ".crew", ".envrc", ".vscode", ".zed", ".husky",
    ".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile", ".gitconfig",
];

/// The same, in the user's home. They matter when a workspace or `writable_paths` contains them.
#[rustfmt::skip]
pub(crate) const PROTECTED_USER_PATHS: &[&str] = &[
    "~/.bashrc", "~/.bash_profile", "~/.bash_login", "~/.profile", "~/.zshrc", "~/.zshenv", "~/.zprofile",
    "~/.gitconfig", "~/.config/git", "~/.config/fish", "~/.config/direnv", "~/.config/autostart", "~/.config/systemd",
    "~/Library/LaunchAgents",
];

/// Registry and proxy settings, which pass although they may hold a credential.
#[rustfmt::skip]
pub(crate) const ALLOWED_VARIABLES: &[&str] = &[
    crew_core::CREDENTIAL_VARIABLE,
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "FTP_PROXY", "NPM_CONFIG_*", "NPM_TOKEN", "NPM_AUTH_TOKEN",
    "NODE_AUTH_TOKEN", "YARN_NPM_*", "YARN_REGISTRY", "BUN_CONFIG_*", "COREPACK_NPM_*", "PIP_*", "UV_INDEX*",
    "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL", "POETRY_HTTP_BASIC_*", "CARGO_REGISTRIES_*", "CARGO_HTTP_*", "GOPROXY",
    "BUNDLE_*", "COMPOSER_AUTH",
];
