"""`lown report`: one offline page for looking through results."""
