"""`dran init`: a folder of one's own, with the pipeline's files and a link to the installed library."""
