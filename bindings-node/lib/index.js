'use strict';

const { Client } = require('./client.js');
const { SteadycallError, InputError, RefusedError, UnavailableError, InDoubtError } = require('./errors.js');

// ES modules import these same objects, so that each class exists once.
module.exports = { Client, SteadycallError, InputError, RefusedError, UnavailableError, InDoubtError };
