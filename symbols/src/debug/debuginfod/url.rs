//! A server's address, which may hold a password.

use std::fmt;

/// It prints without the user and the password: messages are kept in traces, which get passed on.
#[derive(Clone)]
pub(super) struct Url {
    scheme: String,
    /// With its `@`, or empty.
    login: String,
    /// With any port.
    host: String,
    path: String,
}

impl Url {
    pub(super) fn new(text: &str) -> Url {
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (login, host) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        Url {
            scheme: scheme.to_ascii_lowercase(),
            login: login.to_owned(),
            host: host.to_ascii_lowercase(),
            path: path.to_owned(),
        }
    }

    pub(super) fn with_suffix(&self, suffix: &str) -> Url {
        let path = format!("{}{suffix}", self.path);
        Url {
            path,
            ..self.clone()
        }
    }

    /// Where a redirect from this server leads. The login goes along only to the server itself.
    pub(super) fn redirected_to(&self, target: &str) -> Url {
        let mut target = Url::new(target);
        if self.may_share_secrets_with(&target) && target.login.is_empty() {
            target.login.clone_from(&self.login);
        }
        target
    }

    /// Whether `other` is the same server, reached in a way that is at least as safe.
    pub(super) fn may_share_secrets_with(&self, other: &Url) -> bool {
        self.host == other.host && (self.scheme == other.scheme || other.scheme == "https")
    }

    pub(super) fn with_login(&self) -> String {
        format!("{}://{}{}{}", self.scheme, self.login, self.host, self.path)
    }
}

impl fmt::Display for Url {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A password with a `/` in it seems to end in the path.
        match self.path.rsplit_once('@') {
            Some((_, rest)) => write!(out, "{}://{rest}", self.scheme),
            None => write!(out, "{}://{}{}", self.scheme, self.host, self.path),
        }
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
