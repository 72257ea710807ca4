"""From a user's case file to the calls that programs are made of."""
