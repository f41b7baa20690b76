//! Opens a line of source in the user's editor.

use std::env;
use std::path::Path;
use std::process::Command;

use fntrace_format::Source;
use fntrace_replay::file_name;

/// These take `FILE:LINE`, some after an option. All others take `+LINE FILE`.
const COLON_STYLE: [(&str, &str); 5] = [
    ("code", "-g"),
    ("codium", "-g"),
    ("hx", ""),
    ("subl", ""),
    ("zed", ""),
];

/// The error is a message for the user.
pub(super) fn edit(source: &Source) -> Result<(), String> {
    let path = Path::new(&*source.file);
    if !path.is_file() {
        let path = path.display();
        return Err(format!("cannot edit {path}: there is no such file here"));
    }
    let mut names = ["VISUAL", "EDITOR"].into_iter().flat_map(env::var);
    let editor = names.find(|name| !name.trim().is_empty());
    let editor = editor.unwrap_or("vi".into());
    // The variable may hold options, so a shell reads it. The trace's text is only ever an argument.
    let status = Command::new("sh")
        .args(["-c", &format!("exec {editor} \"$@\""), "sh"])
        .args(arguments(&editor, source))
        .status();
    match status {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!(
            "'{editor}' failed ({status})\nset EDITOR to your editor"
        )),
        Err(error) => Err(format!("cannot run '{editor}': {error}")),
    }
}

fn arguments(editor: &str, Source { file, line }: &Source) -> Vec<String> {
    // A name that begins with `-` or `+` would be taken for a command.
    let prefix = if file.starts_with('/') { "" } else { "./" };
    let path = format!("{prefix}{file}");
    let program = file_name(editor.split_whitespace().next().unwrap_or_default());
    match COLON_STYLE.into_iter().find(|&(name, _)| name == program) {
        Some((_, "")) => vec![format!("{path}:{line}")],
        Some((_, option)) => vec![option.into(), format!("{path}:{line}")],
        None => vec![format!("+{line}"), path],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_editor_is_given_the_line_in_its_own_way() {
        let at = |editor, file: &str| {
            let file = file.into();
            arguments(editor, &Source { file, line: 7 })
        };
        assert_eq!(at("vim -R", "/src/a.c"), ["+7", "/src/a.c"]);
        assert_eq!(at("/usr/bin/code --wait", "/src/a.c"), ["-g", "/src/a.c:7"]);
        assert_eq!(at("hx", "a.c"), ["./a.c:7"]);
        assert_eq!(at("vi", "+!date"), ["+7", "./+!date"]);
    }
}
