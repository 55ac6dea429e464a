/* Runs PHP code through libphp. Using its globals here makes the linker copy them into this program. */
#include <sapi/embed/php_embed.h>

int main(int count, char **arguments)
{
	PHP_EMBED_START_BLOCK(count - 1, arguments + 1)
	zend_file_handle script;

	zend_stream_init_filename(&script, arguments[1]);
	php_execute_script(&script);
	PHP_EMBED_END_BLOCK()
	return 0;
}
