# SPDX-License-Identifier: Apache-2.0
"""Scripts without a real framework: their own `catch`, and objects that only look like one's.

The small frameworks here have the property names of the real ones' source, and nothing else.
"""

import itertools

import pytest

import harness
from harness import Command, build
from jobs import await_socket
from recording import SHOW_ID, assert_nowhere, cuts, run, trace_by_id


@pytest.fixture(scope="module")
def server(start_module_server):
    return start_module_server(harness.PREFORK, directives=SHOW_ID, workers=1)


def messages(trace):
    return [error["message"] for error in trace["errors"]]


def test_a_script_that_catches_and_answers_500(server):
    code = """
    function charge() { throw new DomainException('no funds'); }
    try {
        try { charge(); } catch (DomainException $e) { throw new RuntimeException('no', 0, $e); }
    } catch (Exception) {
        http_response_code((int) $_GET['status']);
    }
    try { throw new LogicException('while making the page'); } catch (Exception) {}"""
    _, trace = run(server, code, status=500)
    assert messages(trace) == ["RuntimeException: no\nCaused by DomainException: no funds"]
    assert (trace["errors"][0]["line"], trace["error_count"], trace["fatal"]) == (4, 1, False)
    for status in (200, 404):
        assert run(server, code, status=status)[1]["errors"] == []


@pytest.mark.parametrize("throws, listed, cut", [(50, [48, 49, 50], None), (1000, [], 800)])
def test_of_many_exceptions_only_the_last_are_listed(server, throws, listed, cut):
    _, trace = run(server, f"""
        for ($i = 1; $i <= {throws}; $i++)
            try {{ throw new Exception("$i"); }} catch (Exception) {{}}
        http_response_code(500);""")
    assert messages(trace) == [f"Exception: {number}" for number in listed]
    assert cuts(trace).get("errors") == cut


def test_a_fatal_error_needs_no_guess(server):
    _, trace = run(server, """
        try { throw new LogicException('harmless'); } catch (Exception) {}
        try { throw new Exception('real'); } catch (Exception $e) { throw $e; }""")
    assert messages(trace) == ["Uncaught Exception: real"]


def test_a_failed_console_command_lists_its_exception(server):
    server.write("console.php", r"""<?php require 'Symfony/Component/Console/autoload.php';
        $console = new class extends Symfony\Component\Console\Application {
            function renderThrowable($e, $output): void {} // The real one needs intl.
        };
        $console->register('pay')->setCode(function () {
            echo xprof_trace_id();
            try { throw new LogicException('harmless'); } catch (Exception) {}
            throw new DomainException('no funds');
        });
        $console->run();""")
    libraries = build.packaged("/usr/share/php/Symfony").parent
    result = Command(await_socket(server), "console.php", "pay",
                     ini={"include_path": f'"{libraries}"'}).wait()
    trace = trace_by_id(server, result.stdout)
    assert (trace["exit_code"], messages(trace)) == (1, ["DomainException: no funds"])
    assert trace["errors"][0]["line"] == 8


def test_what_opcache_tries_out_while_compiling_is_no_error(server):
    server.write("unused.php", "<?php function unused() { return intdiv(1, 0); }")
    _, trace = run(server, "set_exception_handler('var_dump'); require 'unused.php';")
    assert (trace["errors"], trace["fatal"]) == ([], False)


def test_a_caught_message_is_redacted_and_unwritten_until_needed(server):
    code = """try { throw new Exception('unlisted-' . $_GET['status'] . ' ' . $_POST['password']
                                        . str_repeat(' long', 9000)); }
              catch (Exception) { http_response_code((int) $_GET['status']); }"""
    form = {"password": "correct-horse-77"}
    _, trace = run(server, code, status=503, body=form)
    assert messages(trace)[0].startswith("Exception: unlisted-503 ")
    _, trace = run(server, code, status=200, body=form)
    assert_nowhere(server, trace, ["correct-horse-77", "unlisted-200"])


@pytest.mark.parametrize("method, endpoint", [("PUT", "PUT"), ("delete", "DELETE"), ("x9", "POST")])
def test_a_forms_method_names_the_endpoint(server, method, endpoint):
    _, trace = run(server, "", name="form.php", body={"_method": method})
    assert trace["endpoint"] == f"{endpoint} /form.php"


LARAVEL = r"""namespace Illuminate\Container;
    class Container { static $instance; public $instances; }
    Container::$instance = new Container;
    Container::$instance->instances = [
        'router' => (object) ['current' => (object) ['uri' => 'a/{b}']],
        'auth' => ['guards' => [['user' => ['attributes' => ['id' => %s]]]]]];"""


@pytest.mark.parametrize("code, endpoint, user", [
    (LARAVEL % 7 + "xprof_set_endpoint('mine');", "mine", "7"),
    (LARAVEL % "'ann@example.com'", "GET /a/{b}", ""),
    (LARAVEL % "'0b7f3c1e-52d4-4a8e-9c61-2f1d7e5a9b30'", "GET /a/{b}",
     "0b7f3c1e-52d4-4a8e-9c61-2f1d7e5a9b30"),
    (r"""namespace yii; class BaseYii { static $app; }
     BaseYii::$app = (object) ['requestedRoute' => 'as/the/client/wrote',
         'requestedAction' => ['id' => 'index', 'controller' => ['id' => 'site',
             'module' => ['id' => 'admin', 'module' => ['id' => 'app', 'module' => null]]]],
         '_components' => ['user' => ['_identity' => ['_attributes' => ['id' => 3]]]]];""",
     "GET admin/site/index", "3"),
    (r"""namespace Cake\Routing; class Router { static $_request; }
     Router::$_request = (object) ['params' => ['_matchedRoute' => '/articles/{id}']];""",
     "GET /articles/{id}", ""),
    (r"""namespace Cake\Routing; class Router { static $_request; }
     Router::$_request = (object) ['params' => ['_matchedRoute' => '/{controller}/{action}/*']];""",
     None, ""),
    (r"""namespace CodeIgniter\Config; class BaseService { static $instances; }
     BaseService::$instances['router'] = (object) ['matchedRoute' => ['news/([^/]+)', 'News']];""",
     "GET /news/([^/]+)", ""),
    (r"""namespace Magento\Framework\App; class ObjectManager { static $_instance; }
     ObjectManager::$_instance = (object) ['_sharedInstances' => [Request\Http::class => (object)
         ['route' => 'catalog', 'controller' => 'product', 'action' => 'view']]];""",
     "GET catalog/product/view", ""),
    ("""class Drupal { static $container; }
     Drupal::$container = (object) ['services' => ['current_user' => (object) ['id' => '12']]];""",
     None, "12"),
])
def test_routes_and_users_are_read_from_properties(server, code, endpoint, user):
    _, trace = run(server, code)
    assert trace["endpoint"] == endpoint if endpoint else trace["endpoint"].endswith(".php")
    assert trace["user_id"] == user


@pytest.mark.parametrize("action, endpoint", [("checkout", "GET /?wc-ajax=checkout"),
                                              ("invented", "GET /?wc-ajax")])
def test_a_client_cannot_invent_a_woocommerce_endpoint(server, action, endpoint):
    hooks = build.packaged("/usr/share/wordpress/wp-includes/plugin.php")
    _, trace = run(server, f"""const WPINC = 1, DOING_AJAX = true, WC_DOING_AJAX = true;
        require '{hooks}';
        add_action('wc_ajax_checkout', 'is_string');
        do_action('wc_ajax_' . $_GET['action']);""", action=action)
    assert trace["endpoint"] == endpoint


def test_the_users_id_can_be_left_out(start_server):
    server = start_server(harness.PREFORK, directives=SHOW_ID + "\nXProfRedact ^user_id$")
    _, trace = run(server, LARAVEL % 7)
    assert (trace["endpoint"], trace["user_id"]) == ("GET /a/{b}", "")


# Every name that a reader follows leads to the same odd value. Running any of its code would print.
ODD = r"""namespace {
    class Lazy { public string $uri; public array $attributes; private int $id;
        function __get($name) { echo "got $name"; } function __isset($name) { echo 'asked'; }
        function __toString() { echo 'cast'; return ''; } }
    class Offsets extends ArrayObject { function offsetGet($key): mixed { echo 'offset'; } }
    spl_autoload_register(function ($class) { echo "loaded $class"; });
    function odd($depth) {
        $names = explode(' ', 'instances router current uri currentRequest method auth guards user '
            . 'primaryKey attributes id parameters _route query_vars queried_object ID is_single '
            . 'post_type wp title mNamespace mDbkeyform action mId errors matched_route view slug '
            . 'services current_user params _matchedRoute matchedRoute requestedAction token');
        return $depth == 0 ? %s : array_fill_keys($names, odd($depth - 1));
    }
    function do_action($name) { usleep(6000); }
    function load_template($name) { usleep(6000); }
    function status_header() { header('X-Odd: 1', true, 500); }
    function serve_request($result, $request) { status_header(); }
    function wp_die($message = null) { serve_request($message, $message); }
    function sendHeaders() { headers_sent(); }
    class RequestContext { static $instance; }
    class __TwigTemplate_odd { function getSourceContext() { return 1; }
        function getDebugInfo() { return 'text'; } function doDisplay() { usleep(6000); } }
}
namespace Illuminate\Container { class Container { static $instance; } }
namespace Symfony\Component\HttpKernel {
    class HttpKernel { function handleRaw($r) { usleep(6000); } }
}
namespace Symfony\Component\HttpFoundation { class Request { public $attributes; } }
namespace {
    define($_GET['constant'], 'index');
    $odd = odd((int) $_GET['depth']);
    $wp = $wp_the_query = $wp_actions = $current_user = $pagenow = $odd;
    Illuminate\Container\Container::$instance = RequestContext::$instance = $odd;
    $request = new Symfony\Component\HttpFoundation\Request;
    $request->attributes = &$odd;
    do_action($odd); load_template($odd); wp_die($odd); sendHeaders();
    (new Symfony\Component\HttpKernel\HttpKernel)->handleRaw($request);
    (new __TwigTemplate_odd)->doDisplay();
    echo 'page';
}"""


@pytest.mark.parametrize("value", ["new Lazy", "new Offsets", "null", "1.5", "[]", "-1",
                                   '"/\\0\\xff" . str_repeat("(?P<", 9000)'])
def test_objects_of_unexpected_shape_change_nothing(server, value):
    for depth, constant in itertools.product(range(5), ("WPINC", "MW_ENTRY_POINT")):
        reply, trace = run(server, ODD % value, depth=depth, constant=constant)
        assert (reply.status, reply.text, trace["partial"]) == (500, "page", False)
