//! Finds the functions that the compiler or linker has merged, so that views can say so.

use fntrace_capture::MergeDetector;
use fntrace_filter::Name;
use fntrace_plan::Function;

/// Those of a function's aliases that are other functions of the source. Only debug info, through
/// `detector`, can tell that of names which are not mangled.
pub(crate) fn merged_with(function: &Function, detector: Option<&MergeDetector>) -> Vec<String> {
    let Function { name, aliases, .. } = function;
    if aliases.is_empty() {
        return Vec::new();
    }
    let own = Name::new(name.into());
    if own.simple() == name {
        // A C library gives its functions further names, which begin with an underscore.
        let is_plain = |name: &&String| !name.starts_with('_');
        let others = Vec::from_iter(aliases.iter().filter(is_plain).cloned());
        let is_merged = is_plain(&name)
            && detector.is_some_and(|detector| detector.is_merged(function.address, name, &others));
        return if is_merged { others } else { Vec::new() };
    }
    // Those that are spelt alike are instances of one generic, or variants of one constructor.
    let may_have_namesakes = own.simple().contains("{{closure}}");
    let is_other = |alias: &&String| {
        let other = Name::new(alias.as_str().into());
        other.simple() != **alias && (may_have_namesakes || other.simple() != own.simple())
    };
    aliases.iter().filter(is_other).cloned().collect()
}
