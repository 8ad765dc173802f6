//! `kedger get assets`.

use kedger_assets::Listed;
use kedger_ops::assets;
use serde_json::{Value, json};

use crate::error::CliError;
use crate::globals::Globals;
use crate::ui::format::Format;
use crate::ui::table::cell;
use crate::ui::{self, table};

/// Show the container images and files that a cluster needs, and where it gets them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kedger get assets shop.example.com -o json")]
pub struct Args {
    /// The cluster's name
    cluster: Option<String>,
    /// Not supported yet: copy each CANONICAL to its DOWNLOAD yourself
    #[arg(long)]
    copy: bool,
}

impl Args {
    pub async fn run(self, globals: &Globals, format: Format) -> Result<(), CliError> {
        if self.copy {
            return Err(CliError::new(
                "--copy is not supported yet",
                "list the assets with `kedger get assets -o json`, and copy each from `canonical` to `download`: \
                 images with crane or skopeo, files with their FILE.sha256 beside them",
            ));
        }
        let context = globals.context()?;
        let cluster = globals.cluster(&context, self.cluster.as_deref()).await?;
        let assets::Assets { images, files } = assets::list(&context, &cluster).await?;
        if files.iter().any(|file| file.local.is_some()) {
            ui::say("note: a file in KEDGER_ASSETS is not downloaded, and its hash is that of the folder's copy");
        }
        let data = json!({
            "images": Value::from_iter(images.iter().map(|it| json!({"canonical": it.canonical, "download": it.download}))),
            "files": Value::from_iter(files.iter().map(file_data)),
        });
        format.print(&data, || {
            let images = images.into_iter().map(|image| [image.canonical, image.download]);
            let files = files.into_iter().map(|file| [file.canonical, file.download, cell(file.sha256)]);
            table::render(["CANONICAL", "DOWNLOAD"], images)
                + "\n"
                + &table::render(["CANONICAL", "DOWNLOAD", "SHA"], files)
        })
    }
}

/// kOps' field names, then kedger's own.
fn file_data(file: &Listed) -> Value {
    let sha = file.sha256.map(|sha256| sha256.to_string()).unwrap_or_default();
    let mut data = json!({"canonical": file.canonical, "download": file.download, "sha": sha});
    if let Some(path) = &file.local {
        data["local"] = json!(path.display().to_string());
    }
    data
}
