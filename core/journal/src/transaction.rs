//! One transaction: it locks entries, lets the rules change them in memory, and writes back those
//! that changed. So many callers' changes cost a few statements and one commit.

use std::collections::HashMap;

use steadycall_policy::Seconds;

use crate::database::{Connection, Row, Value};
use crate::dialect::Dialect;
use crate::rows::{self, CHANGING, time};
use crate::{Entry, Id, Result, Text};

pub(crate) struct Transaction<'a> {
    connection: &'a mut dyn Connection,
    pub now: Seconds,
    /// In the order that they were asked for, which is the order of new entries.
    slots: Vec<Slot>,
    places: HashMap<Id, usize>,
}

struct Slot {
    stored: Option<Entry>,
    current: Option<Entry>,
}

impl<'a> Transaction<'a> {
    pub fn new(connection: &'a mut dyn Connection, now: Seconds) -> Self {
        Self { connection, now, slots: Vec::new(), places: HashMap::new() }
    }

    /// Locks these entries. A missing one cannot be locked: if another inserts it first, our
    /// transaction fails, and is run again.
    pub fn load(&mut self, ids: &[&Id]) -> Result<()> {
        let mut ids: Vec<_> = ids.iter().filter(|id| !self.places.contains_key(id)).collect();
        ids.iter().for_each(|id| self.make_slot(id, None));
        // Everybody locks in one order, so that nobody deadlocks.
        ids.sort_unstable();
        let wanted = match self.connection.dialect() {
            Dialect::Postgres => {
                "JOIN unnest(?, ?) AS wanted(operation_id, scope) USING (operation_id, scope) \
                 FOR UPDATE OF steadycall_operations"
            }
            Dialect::Mysql => "WHERE operation_id = ? AND scope = ? FOR UPDATE",
            Dialect::Sqlite => "WHERE operation_id = ? AND scope = ?",
        };
        let sql = format!("SELECT {} FROM steadycall_operations {wanted}", rows::selection(true));
        let ids: Vec<Row> =
            ids.iter().map(|id| vec![(&id.operation).into(), (&id.scope).into()]).collect();
        for row in self.connection.run_for_each(&sql, &ids)? {
            let entry = rows::read(row)?;
            self.make_slot(&entry.id.clone(), Some(entry));
        }
        Ok(())
    }

    pub fn entry(&mut self, id: &Id) -> Result<&mut Option<Entry>> {
        if !self.places.contains_key(id) {
            self.load(&[id])?;
        }
        Ok(&mut self.slots[self.places[id]].current)
    }

    /// Locks the entries that `condition` picks, passing over those that others have locked.
    pub fn lock_some(&mut self, condition: &str, parameters: &[Value]) -> Result<Vec<Id>> {
        let lock = match self.connection.dialect() {
            Dialect::Sqlite => "",
            _ => " FOR UPDATE SKIP LOCKED",
        };
        let entries = self.select(&format!("{condition}{lock}"), parameters, true)?;
        let ids: Vec<_> = entries.iter().map(|entry| entry.id.clone()).collect();
        ids.iter().zip(entries).for_each(|(id, entry)| self.make_slot(id, Some(entry)));
        Ok(ids)
    }

    /// The table goes by the name `o`.
    pub fn select(
        &mut self,
        condition: &str,
        parameters: &[Value],
        with_bodies: bool,
    ) -> Result<Vec<Entry>> {
        let columns = rows::selection(with_bodies);
        let sql = format!("SELECT {columns} FROM steadycall_operations o WHERE {condition}");
        self.run(&sql, parameters)?.into_iter().map(rows::read).collect()
    }

    /// The entries with this operation id, as they are stored. It neither saves nor locks.
    pub fn in_every_scope(&mut self, operation: &Text) -> Result<Vec<Entry>> {
        let columns = rows::selection(true);
        let sql = format!("SELECT {columns} FROM steadycall_operations WHERE operation_id = ?");
        self.connection.run(&sql, &[operation.into()])?.into_iter().map(rows::read).collect()
    }

    pub fn count(&mut self, condition: &str, parameters: &[Value]) -> Result<u64> {
        let sql = format!("SELECT COUNT(*) FROM steadycall_operations WHERE {condition}");
        Ok(self.run(&sql, parameters)?[0][0].required_integer()? as u64)
    }

    pub fn dialect(&self) -> Dialect {
        self.connection.dialect()
    }

    /// It sees every change so far.
    pub fn run(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>> {
        self.save()?;
        self.connection.run(sql, parameters)
    }

    /// Whether an earlier entry of its group is unfinished. Ask only after locking it: whoever
    /// finishes that one then either is seen here, or wakes this one after us.
    pub fn is_blocked(&mut self, id: &Id) -> Result<bool> {
        let Some(entry) = self.entry(id)?.clone() else { return Ok(false) };
        Ok(entry.seq != 0 && self.first_of_group(&entry)?.is_some_and(|first| first < entry.seq))
    }

    fn first_of_group(&mut self, entry: &Entry) -> Result<Option<i64>> {
        let Some(group) = &entry.group else { return Ok(None) };
        let sql = "SELECT seq FROM steadycall_operations \
                   WHERE scope = ? AND open_group = ? ORDER BY scope, open_group, seq LIMIT 1";
        let rows = self.connection.run(sql, &[(&entry.id.scope).into(), group.into()])?;
        Ok(rows.first().and_then(|row| row[0].integer()))
    }

    fn make_slot(&mut self, id: &Id, entry: Option<Entry>) {
        let slot = Slot { stored: entry.clone(), current: entry };
        match *self.places.entry(id.clone()).or_insert(self.slots.len()) {
            place if place < self.slots.len() => self.slots[place] = slot,
            _ => self.slots.push(slot),
        }
    }

    pub fn save(&mut self) -> Result<()> {
        let (mut new, mut changed, mut left_group) = (Vec::new(), Vec::new(), Vec::new());
        self.places.clear();
        for Slot { stored, current } in std::mem::take(&mut self.slots) {
            if let (Some(removed), None) = (&stored, &current) {
                let sql = "DELETE FROM steadycall_operations WHERE seq = ?";
                self.connection.run(sql, &[removed.seq.into()])?;
                left_group.push(removed.clone());
            }
            let Some(mut entry) = current.filter(|entry| Some(entry) != stored.as_ref()) else {
                continue;
            };
            entry.updated_at = self.now;
            let Some(stored) = stored else {
                new.push(rows::columns().map(|(_, value)| value(&entry)).collect());
                continue;
            };
            let values = CHANGING.iter().map(|(_, value)| value(&entry));
            changed.push(values.chain([entry.seq.into()]).collect());
            if stored.request != entry.request {
                let sql = "UPDATE steadycall_operations SET request = ? WHERE seq = ?";
                self.connection
                    .run(sql, &[Value::Text(entry.request.clone()), entry.seq.into()])?;
            }
            if stored.open_group().is_some() && stored.open_group() != entry.open_group() {
                left_group.push(stored);
            }
        }
        self.insert(&new)?;
        self.update(&changed)?;
        left_group.iter().try_for_each(|entry| self.wake_next(entry))
    }

    fn insert(&mut self, rows: &[Row]) -> Result<()> {
        let Some(first) = rows.first() else { return Ok(()) };
        let names = rows::columns().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        let marks = vec!["?"; first.len()].join(", ");
        let source = match self.connection.dialect() {
            Dialect::Postgres => format!("SELECT * FROM unnest({marks})"),
            _ => format!("VALUES ({marks})"),
        };
        let sql = format!("INSERT INTO steadycall_operations ({names}) {source}");
        self.connection.run_for_each(&sql, rows).map(drop)
    }

    fn update(&mut self, rows: &[Row]) -> Result<()> {
        let Some(first) = rows.first() else { return Ok(()) };
        let each = |form: fn(&str) -> String| CHANGING.map(|(name, _)| form(name)).join(", ");
        let sql = match self.connection.dialect() {
            Dialect::Postgres => format!(
                "UPDATE steadycall_operations o SET {} FROM unnest({}) AS new({}, seq) \
                 WHERE o.seq = new.seq",
                each(|name| format!("{name} = new.{name}")),
                vec!["?"; first.len()].join(", "),
                each(str::to_owned),
            ),
            _ => format!(
                "UPDATE steadycall_operations SET {} WHERE seq = ?",
                each(|name| format!("{name} = ?"))
            ),
        };
        self.connection.run_for_each(&sql, rows).map(drop)
    }

    /// One that has been tried keeps its own wait.
    fn wake_next(&mut self, left: &Entry) -> Result<()> {
        let Some(next) = self.first_of_group(left)? else { return Ok(()) };
        let sql = "UPDATE steadycall_operations SET due_at = ? \
                   WHERE seq = ? AND state = 'pending' AND problem IS NULL";
        self.connection.run(sql, &[time(Some(self.now)), next.into()]).map(drop)
    }
}
