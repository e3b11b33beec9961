"""What every other part needs: errors, arguments, settings, files, display and progress."""
