def heavy
	spin 300000
def light
	spin 100000
def main
	call heavy
	call light
