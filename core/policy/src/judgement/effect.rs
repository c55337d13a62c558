//! What a failed reply proves about a write.
//!
//! [`Effect::None`] invites a repeat, so it needs proof, and evidence that something ran outranks
//! any status or code. docs/errors.md lists the same rules for users.

use std::hash::{DefaultHasher, Hash, Hasher};

use http::StatusCode;

use super::Evidence;
use super::meaning::Kind;
use crate::envelope::MOST_ERRORS;
use crate::outline::TYPENAME;
use crate::paths::all_members;
use crate::{Class, Effect, Problem};

impl Evidence<'_, '_> {
    /// The first rule that fits decides.
    pub(super) fn effect(&self, class: Class) -> Effect {
        if self.has_result() && !self.problems.is_empty() {
            Effect::Partial { fingerprint: self.fingerprint() }
        } else if self.may_have_run(class) {
            Effect::Unknown
        } else if self.document_was_rejected() || self.is_refusal() {
            Effect::None
        } else {
            Effect::Unknown
        }
    }

    pub(super) fn may_have_run(&self, class: Class) -> bool {
        self.has_result()
            || self.something_ran()
            || self.key_was_seen(class)
            || self.is_fault()
            || self.problems.len() >= MOST_ERRORS
    }

    fn has_result(&self) -> bool {
        if let Some(payloads) = &self.payloads {
            return payloads.has_result;
        }
        if self.request.graphql.is_none() {
            return self.envelope.has_http_result(self.profile);
        }
        let is_typename = |key: &str| {
            let mut fields = self.outline().into_iter().flat_map(|outline| outline.fields(key));
            key == TYPENAME || fields.any(|field| field.name == TYPENAME)
        };
        let mut members = self.data.into_iter().flat_map(all_members);
        members.any(|(key, value)| value.get() != "null" && !is_typename(&key))
    }

    fn something_ran(&self) -> bool {
        // Authentication that fails before execution leaves `data` out, whatever its code.
        let was_not_executed =
            self.reply.status == StatusCode::UNAUTHORIZED && !self.envelope.mentions_data();
        if (self.any_is(Kind::Inconclusive) && !was_not_executed)
            || self.meanings.iter().any(|meaning| meaning.shows_execution)
        {
            return true;
        }
        if let Some(payloads) = &self.payloads {
            return payloads.hides_rows;
        }
        if self.request.graphql.is_none() {
            return false;
        }
        // Root fields run in order, so reaching a later one means that the first has run.
        let is_later_root = |key: &str| self.outline().is_none_or(|it| it.is_later_root(key));
        // graphql-ruby runs the later ones even after a non-null root has failed.
        let later_roots_ran = !self.profile.writes.stops_at_failed_root
            && self.outline().is_none_or(|outline| outline.has_several_roots());
        let got_past_first_root = |problem: &Problem| {
            self.is_at_root(problem)
                && (problem.path.len() > 1 || is_later_root(&problem.path[0]) || later_roots_ran)
        };
        self.problems.iter().any(|it| got_past_first_root(it) || self.is_passed_on(it))
            || self.data.into_iter().flat_map(all_members).any(|(key, _)| is_later_root(&key))
            || self.envelope.is_damaged()
    }

    fn key_was_seen(&self, class: Class) -> bool {
        class == Class::InProgress
            || self.any_is(Kind::InProgress)
            || self.any_is(Kind::KeyUsed)
            || (self.has_key && self.may_be_about_key())
    }

    /// For errors whose code and message do not settle it.
    fn may_be_about_key(&self) -> bool {
        if self.payloads.is_some() {
            return self.problems.iter().any(|it| it.codes.is_empty() && it.message.is_none());
        }
        if self.request.graphql.is_some() && self.envelope.has_errors() {
            return false;
        }
        // REST errors come in too many shapes to know where they would say it.
        let (body, codes) = (self.reply.body.to_lowercase(), &self.profile.codes);
        let mut signs = codes.key_used.iter().chain(&codes.key_used_messages);
        signs.any(|sign| body.contains(&sign.to_lowercase()))
    }

    /// Whether a resolver passed on an error of its own query, which keeps that query's path.
    fn is_passed_on(&self, problem: &Problem) -> bool {
        let Some(first) = problem.path.first() else { return false };
        // graphql-ruby starts the path of a validation error with a definition.
        let keyword = first.split(' ').next().unwrap_or_default();
        let is_definition = matches!(keyword, "query" | "mutation" | "subscription" | "fragment");
        self.envelope.mentions_data() && !is_definition && !self.is_at_root(problem)
    }

    /// A redirect counts, because servers also send one after a write has succeeded.
    fn is_fault(&self) -> bool {
        matches!(self.reply.status.as_u16(), 300..400 | 408 | 500..) || self.any_is(Kind::Transient)
    }

    fn document_was_rejected(&self) -> bool {
        self.request.graphql.is_some()
            && self.envelope.lacks_data()
            && self.envelope.has_errors()
            && self.problems.iter().zip(&self.meanings).all(|(problem, meaning)| {
                (problem.has_locations || meaning.is_before_execution) && !self.is_at_root(problem)
            })
    }

    fn is_refusal(&self) -> bool {
        if self.payloads.is_some() {
            return true;
        }
        let mut pairs = self.problems.iter().zip(&self.meanings);
        let has_errors = !self.problems.is_empty();
        if has_errors && self.meanings.iter().all(|meaning| meaning.is_refusal) {
            return true;
        }
        // A root key in `data`, like one in a path, shows that the resolver was entered.
        let is_client_error = self.reply.status.is_client_error();
        (is_client_error || has_errors)
            && self.data.is_none_or(|data| all_members(data).is_empty())
            && pairs.all(|(problem, meaning)| {
                let is_turned_away = is_client_error
                    || meaning.kind == Kind::Throttle
                    || meaning.is_before_execution;
                meaning.is_refusal || (is_turned_away && !self.is_at_root(problem))
            })
    }

    /// If we could not parse the document, any path may start at a root field.
    fn is_at_root(&self, problem: &Problem) -> bool {
        let Some(first) = problem.path.first() else { return false };
        self.request.graphql.is_some() && self.outline().is_none_or(|it| it.is_root(first))
    }

    /// Leaves out messages and extensions, where request ids and times differ between replays.
    fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.data.map(|data| data.get()).hash(&mut hasher);
        for problem in &self.problems {
            (&problem.codes, &problem.sub_code).hash(&mut hasher);
        }
        hasher.finish()
    }
}
