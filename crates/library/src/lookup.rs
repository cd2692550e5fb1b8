//! Finding one definition by the name that someone typed.

use crew_core::{Persona, Refusal, Tier, text};

use crate::entry::{filed_as, kebab};
use crate::{ECC, Entry, Kind, Library, Listing, Problem};

fn source_and_name(typed: &str) -> (Option<String>, String) {
    typed.split_once(':').map_or_else(|| (None, kebab(typed)), |(source, name)| (Some(kebab(source)), kebab(name)))
}

impl Library {
    /// Whether `typed` is a way to write `id`, with or without its source.
    pub fn is_name_of(typed: &str, id: &str) -> bool {
        let ((source, name), (own_source, own_name)) = (source_and_name(typed), source_and_name(id));
        name == own_name && (source.is_none() || source == own_source)
    }

    /// The persona and its instructions.
    pub fn persona(&self, typed: &str) -> Result<(Persona, String), Refusal> {
        let (entry, body) = self.load(Kind::Persona, typed)?;
        let alias = entry.model.unwrap_or_default().to_lowercase();
        let tier = alias.split(|c: char| !c.is_alphabetic()).find_map(|word| match word {
            "opus" | "pro" => Some(Tier::Pro),
            "haiku" | "flash" => Some(Tier::Flash),
            _ => None,
        });
        Ok((Persona { name: entry.id, tier, withheld: entry.withheld }, body))
    }

    /// `NAME` is the strongest definition of that name, and `SOURCE:NAME` is that source's. It reads no further
    /// than it must, and of a library only the index and the one file.
    pub(crate) fn load(&self, kind: Kind, typed: &str) -> Result<(Entry, String), Refusal> {
        let (source, name) = source_and_name(typed);
        let unusable = |problem: &Problem| Refusal::invalid(format!("The {kind} `{name}` cannot be used. {problem}."));
        let is_its = |problem: &&Problem| filed_as(kind, &problem.path) == name;
        let is_wanted = |own: &str| source.as_deref().is_none_or(|source| source == own);
        let own = self.roots(kind).into_iter().filter(|(scope, _)| is_wanted(scope.as_str()));
        let own = own.map(|(scope, root)| root.list(scope, scope.as_str()));
        let installed = self.names().into_iter().filter(|name| is_wanted(name)).map(|name| self.index(&name, kind));

        let mut passed = Listing::default();
        let mut found = None;
        for listing in own.chain(installed) {
            found = listing.entries.iter().find(|entry| entry.name == name).cloned();
            if found.is_some() {
                break;
            }
            // A weaker source's persona may allow what the broken one forbids.
            if let Some(problem) = listing.problems.iter().find(is_its).filter(|_| kind == Kind::Persona) {
                return Err(unusable(problem));
            }
            passed.append(listing);
        }
        let found = found.or_else(|| passed.entries.into_iter().find(|entry| filed_as(kind, &entry.path) == name));
        let read = match found {
            Some(entry) => Entry::read(kind, &entry.path, entry.scope, entry.source()),
            None => match passed.problems.iter().find(is_its) {
                Some(problem) => Err(problem.clone()),
                None => return Err(self.unknown(kind, typed, source.as_deref(), &name)),
            },
        };
        read.map(|(entry, document)| (entry, document.body)).map_err(|problem| unusable(&problem))
    }

    fn unknown(&self, kind: Kind, typed: &str, source: Option<&str>, name: &str) -> Refusal {
        let has_ecc = self.names().iter().any(|name| name == ECC);
        if source == Some(ECC) && !has_ecc {
            let refusal = Refusal::unavailable("ECC is not installed yet. Run `crew library add ecc`.");
            return Refusal { missing: Some(ECC.to_owned()), ..refusal };
        }
        let listing = self.list(kind);
        let near: Vec<_> = listing.near(name).take(3).map(|entry| format!("`{}`", entry.id)).collect();
        let hint = match (near.is_empty(), has_ecc) {
            (false, _) => format!(" Did you mean {}?", near.join(" or ")),
            (true, false) => " `crew library add ecc` installs a large collection.".to_owned(),
            (true, true) => String::new(),
        };
        let typed = text::one_line(typed, 80);
        Refusal::invalid(format!("There is no {kind} `{typed}`.{hint} `crew {kind}s` and `crew_library` search them."))
    }
}
