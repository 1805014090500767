//! Stamps the build with a hash of its sources. `mcp-server-loader-sources-hash` computes the same one.

use std::path::Path;
use std::{fs, io};

fn main() -> io::Result<()> {
    let mut files = ["Cargo.lock", "Cargo.toml", "build.rs"]
        .map(String::from)
        .to_vec();
    for path in files.iter().map(String::as_str).chain(["src"]) {
        println!("cargo::rerun-if-changed={path}");
    }
    // Emacs sets this, because an unpacked upgrade may be older by its times than the last build.
    println!("cargo::rerun-if-env-changed=MCP_SERVER_EXPECTED_SOURCES");

    collect_sources(Path::new("src"), &mut files)?;
    files.sort();
    let mut hash = sha1_smol::Sha1::new();
    for file in &files {
        hash.update(file.as_bytes());
        hash.update(&fs::read(file)?);
    }
    let digest = hash.digest().to_string();
    println!("cargo::rustc-env=MCP_SERVER_SOURCES={}", &digest[..16]);
    Ok(())
}

/// The bridge embeds the hosts' plug-ins, which are JavaScript.
fn collect_sources(directory: &Path, files: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let path = entry.path();
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.file_type()?.is_dir() {
            collect_sources(&path, files)?;
        } else if (name.ends_with(".rs") || name.ends_with(".js")) && !name.starts_with('.') {
            files.push(path.to_string_lossy().into_owned());
        }
    }
    Ok(())
}
