"""What runs inside a watched process: it saves calls, and checks nothing."""
