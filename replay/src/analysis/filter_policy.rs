//! Resolves the filter rules for each site of a trace.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use fntrace_filter::{Actions, Folders, Name, Policy, Rules, Subject, is_main};
use fntrace_format::{Function, Metadata, SiteId, Wait};
use rayon::prelude::*;

use super::options::Options;

pub(crate) fn subject<'a>(metadata: &'a Metadata, function: &'a Function) -> Subject<'a> {
    let module = (function.kind.module()).and_then(|id| metadata.modules.get(&id));
    Subject {
        name: Name::new(function.name.as_str().into()),
        aliases: &function.aliases,
        module: module.map_or("", |module| &module.path),
        file: function.source.as_ref().map(|source| &*source.file),
        size: function.size,
        is_library_call: function.kind.is_library_call(),
        holds_own_code: function.holds_own_code,
    }
}

/// Tells the rules where the user's code is, as the recorder would have found it.
pub(crate) fn with_own_folders(metadata: &Metadata, rules: Rules) -> Rules {
    let Some(session) = metadata.session.as_ref().filter(|_| rules.own_code) else {
        return rules;
    };
    let folders = Folders::new(session.folders.clone());
    folders.add_executable(&session.executable);
    for (_, path) in metadata.execs.values().flatten() {
        folders.add_executable(path);
    }
    let functions = metadata.functions.values();
    for main in functions.filter(|function| is_main(&function.name)) {
        let main = subject(metadata, main);
        if let Some(file) = main.file {
            folders.add_main(main.module, file);
        }
    }
    Rules { folders, ..rules }
}

pub(crate) fn policy(metadata: &Metadata, options: &Options) -> Policy {
    let rules = rules_with_waits(metadata, options);
    let policy = Policy::new(with_own_folders(metadata, rules));
    if !policy.rules().tells_functions_apart() {
        return policy;
    }
    let types = OnceLock::new();
    let summarise = |function: &Function| {
        let subject = subject(metadata, function);
        let mut summary = policy.rules().summary_by_kind(&subject, function.kind);
        if summary.tests_arguments()
            && let Some(signature) = function.signature.clone()
        {
            let types = Arc::clone(types.get_or_init(|| Arc::new(metadata.types.clone())));
            summary.read_arguments_by(signature, types);
        }
        summary
    };
    let summaries: HashMap<_, _> = (metadata.functions.par_iter())
        .map(|(id, function)| (id, summarise(function)))
        .collect();
    // Lost records leave holes among the ids, but a damaged id must not size the table.
    let ids = metadata.sites.keys().map(|id| id.0 as usize + 1);
    let count = (ids.take_while(|&count| count < 16 * metadata.sites.len() + 4096)).last();
    for id in 0..count.unwrap_or(0) {
        let site = metadata.sites.get(&SiteId(id as u32));
        let summary = site.and_then(|site| summaries.get(&site.function));
        policy.add_site(summary.cloned().unwrap_or_default());
    }
    policy
}

/// The kinds of wait that were recorded. A recorder describes one function and one site for each.
pub(crate) fn recorded_waits(metadata: &Metadata) -> Vec<Wait> {
    let has_site = |id| metadata.sites.values().any(|site| site.function == id);
    let functions = metadata.functions.values();
    let waits = functions.filter_map(|function| Some((function.id, function.kind.wait()?)));
    let with_sites = waits.take(2).filter(|&(id, _)| has_site(id));
    with_sites.map(|(_, wait)| wait).collect()
}

/// The rules of the options, with actions that hide the waits which are not to be shown.
fn rules_with_waits(metadata: &Metadata, options: &Options) -> Rules {
    let mut rules = options.rules.clone();
    let session = metadata.session.as_ref();
    // The recorder keeps waits however short, so that each function's split is exact.
    let recorded_limit = session.and_then(|session| session.min_duration);
    let time = recorded_limit.filter(|&limit| limit > rules.min_duration);
    for wait in recorded_waits(metadata) {
        let hide = options.hides(wait);
        let actions = Actions {
            hide,
            time: time.filter(|_| !hide),
            ..Actions::default()
        };
        if actions != Actions::default() {
            rules.waits.push((wait, actions));
        }
    }
    rules
}
