//! Running a provider's command, under a keeper.

use crew_core::images::ImageWork;
use crew_core::{ErrorKind, Failure};
use tokio::io::AsyncReadExt;

use super::{Custom, misconfigured, template};
use crate::lines::Pipes;
use crate::{Launch, MAX_LINE_BYTES, Spawner, find_program};

impl Custom {
    /// The program, and its arguments with `values` in their places.
    pub(super) fn command(&self, work: ImageWork, values: &[(&str, &str)]) -> Result<(Launch, Vec<String>), Failure> {
        let (field, template) = match work {
            ImageWork::Describe => ("vision_command", &self.provider.vision_command),
            ImageWork::Generate => ("imagegen_command", &self.provider.imagegen_command),
        };
        let (program, arguments) = template::fill(template, values).map_err(|fault| misconfigured(field, fault))?;
        let missing = || misconfigured(field, &format!("needs `{program}`, which is not on the PATH"));
        Ok((self.launch(find_program(&program, &self.environment).ok_or_else(missing)?), arguments))
    }

    /// Returns what it printed.
    pub(super) async fn run_command(
        &self,
        spawner: &Spawner,
        work: ImageWork,
        values: &[(&str, &str)],
    ) -> Result<String, Failure> {
        let (launch, arguments) = self.command(work, values)?;
        let (process, Pipes { stdin, stdout, .. }) = spawner.spawn(
            &launch,
            arguments,
            &self.environment,
            &self.folder,
            &crew_sandbox::Confinement::Unconfined,
        )?;
        drop(stdin);
        let mut output = Vec::new();
        if stdout.take(MAX_LINE_BYTES as u64).read_to_end(&mut output).await? == MAX_LINE_BYTES {
            return Err(Failure::new(ErrorKind::Other, "Its command printed more than the limit of 16 MB."));
        }
        process.success().await.map_err(|how| Failure::new(ErrorKind::Crashed, format!("Its command {how}")))?;
        Ok(String::from_utf8_lossy(&output).trim().to_owned())
    }
}
