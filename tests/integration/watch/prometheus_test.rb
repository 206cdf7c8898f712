require 'yaml'
require_relative '../support/scraping'

# Debian's Prometheus, promtool and `go tool pprof`, against a watch of a process that leaks.
class PrometheusTest < IntegrationTestCase
  include Scraping

  RULES = File.join(ROOT, 'docs/examples/alerts.yaml')

  def setup
    super
    skip_without_matrix
  end

  def output_of(*command, **options)
    output, status = Open3.capture2e({ 'HOME' => folder }, 'timeout', Target::TIMEOUT.to_s, *command, **options)
    assert status.success?, "#{command.join(' ')}: #{output}"
    output
  end

  def start_prometheus
    config = { 'global' => { 'scrape_interval' => '1s', 'evaluation_interval' => '1s' }, 'rule_files' => [RULES],
               'scrape_configs' => [{ 'job_name' => 'memprof', 'static_configs' => [{ 'targets' => [url.delete_prefix('http://')] }] }] }
    File.write("#{folder}/prometheus.yml", config.to_yaml)
    start(%W[prometheus --config.file=#{folder}/prometheus.yml --storage.tsdb.path=#{folder}/data --web.listen-address=127.0.0.1:0],
          ready: false, err: "#{folder}/prometheus.log")
    @prometheus_port = wait_until('Prometheus is ready') do
      log = File.read("#{folder}/prometheus.log")
      log[/Listening on.*127\.0\.0\.1:([1-9]\d*)/, 1] if log.include?('ready to receive web requests')
    end
  end

  def api(path) = JSON.parse(Net::HTTP.start('127.0.0.1', @prometheus_port, nil) { _1.get("/api/v1/#{path}") }.body).fetch('data')

  def query(text) = api("query?#{URI.encode_www_form(query: text)}")['result'].map { Float(_1['value'].last) }

  def test_the_rules
    assert_includes output_of('promtool', 'check', 'rules', RULES), 'SUCCESS'
    assert_includes output_of('promtool', 'test', 'rules', File.join(__dir__, 'alerts_cases.yaml')), 'SUCCESS'
  end

  def test_an_alert_fires_for_a_leak
    target = start_ruby('scraped_leak.rb')
    start_listening(target.pid, '--snapshot-at', '1M')
    start_prometheus
    alert = wait_until('an alert fires') do
      api('alerts')['alerts'].find { _1['labels']['alertname'] == 'RubyMemoryLeak' && _1['state'] == 'firing' } || !sleep(0.2)
    end
    assert_match(/\AAudit::EVENTS.* keeps growing in process #{target.pid} /, alert['annotations']['summary'])
    assert_equal 'jobs "a\\b"} \\x0A\\xFF worker N', alert['labels']['process']
    assert_equal [1], query('up')
    # It was past the threshold at the attach, and must still have got the whole wait.
    incident = wait_until('the incident is written') { Dir.glob("#{folder}/incidents/*/incident.json").first }
    assert_operator JSON.load_file(incident).dig('leaks', 'seconds'), :>=, 15
    wait_until('two scrapes give a rate') { query('irate(memprof_allocated_objects_total[1m]) > 1000').any? || !sleep(0.2) }

    metrics = get!('/metrics')
    assert_equal '', output_of('promtool', 'check', 'metrics', stdin_data: metrics)
    names = metrics.scan(/^# TYPE (\w+)/).flatten
    assert_empty File.read(RULES).scan(/memprof_\w+/) - names
    assert_equal names.sort, File.read("#{ROOT}/docs/scraping.md").scan(/^\| (`memprof_.*?) \|/).join.scan(/memprof_\w+/).sort

    assert_match(/^Type: inuse_space.*% +Audit\.record$/m, output_of('go', 'tool', 'pprof', '-top', "#{url}/debug/pprof/heap"))
    assert_match(/^Type: alloc_space.*^Duration: .*% +String$/m,
                 output_of('go', 'tool', 'pprof', '-top', '-seconds=1', "#{url}/debug/pprof/allocs?pid=#{target.pid}"))
    assert_match(/B +\d+: +EVENTS << /, output_of('go', 'tool', 'pprof', '-list=Audit.record', "#{url}/debug/pprof/heap"))
  end
end
