//! Opening the dashboard in the user's browser. Any local process can read a command line, so the login link is passed
//! in a file in the state directory, which only the user can read and sandboxes hide.

use std::io;
use std::path::PathBuf;
use std::process::Command;

use crew_api::Home;
use crew_api::web::Login;

/// What the browser was started with.
pub(crate) enum OpenedPage {
    LoginRedirect,
    /// The dashboard's address without the login code.
    Dashboard,
}

pub(crate) fn open_dashboard(home: &Home, login: &Login) -> io::Result<OpenedPage> {
    if !can_browser_read_state() {
        return open::that_detached(format!("http://{}/", login.address)).map(|()| OpenedPage::Dashboard);
    }
    let (path, url) = (home.state().join("web-login.html"), &login.url);
    let page = format!(
        "<!doctype html>\n<meta charset=\"utf-8\">\n<meta http-equiv=\"refresh\" content=\"0;url={url}\">\n\
         <title>crew</title>\n<a href=\"{url}\">Open the dashboard</a>\n"
    );
    crew_platform::write_atomically(&path, page.as_bytes())?;
    open::that_detached(path).map(|()| OpenedPage::LoginRedirect)
}

/// False under WSL, and for a Snap or Flatpak browser. The directories that those can read, workers can read too.
fn can_browser_read_state() -> bool {
    if !cfg!(target_os = "linux") {
        return true;
    }
    if std::env::var_os("WSL_DISTRO_NAME").is_some() {
        return false;
    }
    let Ok(output) = Command::new("xdg-mime").args(["query", "default", "text/html"]).output() else { return true };
    let desktop_entry = String::from_utf8_lossy(&output.stdout);
    let user_exports = std::env::home_dir().map(|home| home.join(".local/share/flatpak/exports/share"));
    let system_exports = ["/var/lib/snapd/desktop", "/var/lib/flatpak/exports/share"].map(PathBuf::from);
    let mut export_directories = system_exports.into_iter().chain(user_exports);
    !export_directories.any(|directory| directory.join("applications").join(desktop_entry.trim()).is_file())
}
