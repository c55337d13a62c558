//! Reads what a reply says of a bucket of points, which each call drains by its own cost.

use serde::{Deserialize, Serialize};

use crate::paths::number_at;
use crate::{Envelope, Profile, Seconds};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    pub requested: f64,
    pub available: f64,
    pub maximum: f64,
    /// Points a second.
    pub restore_rate: f64,
}

impl Cost {
    pub fn read(envelope: &Envelope, profile: &Profile) -> Option<Self> {
        let (paths, extensions) = (profile.cost.as_ref()?, envelope.extensions?);
        let read = |path| number_at(extensions, path).filter(|points| points.abs() < 1e15);
        let cost = Self {
            requested: read(&paths.requested)?.max(0.0),
            available: read(&paths.available)?,
            maximum: read(&paths.maximum)?,
            restore_rate: read(&paths.restore_rate)?,
        };
        (cost.maximum > 0.0 && cost.restore_rate > 1e-6).then_some(cost)
    }

    /// Until the bucket holds what the call asked for.
    pub(crate) fn wait(self) -> Seconds {
        (self.requested - self.available) / self.restore_rate
    }
}
