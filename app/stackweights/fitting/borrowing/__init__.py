"""Starting from earlier fits that share models with this one."""
