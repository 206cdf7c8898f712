require 'net/http'
require_relative '../support/cgroup'
require_relative '../support/docs_test_case'
require_relative '../support/servers'

# Much of the time goes to the waits of `leaks`.
Minitest.parallel_executor = Minitest::Parallel::Executor.new(3)

# Follows each of docs/guides on tests/targets/shop: finds the fault, makes the change, and checks it.
class GuidesTest < DocsTestCase
  include Cgroup::Testing

  LIMIT = 250 * Cgroup::MIB

  parallelize_me!

  def test_each_guide_has_a_test
    pages = Dir.glob('docs/guides/*.md', base: ROOT)
    assert_equal pages.map { "test_#{_1}" }, self.class.runnable_methods.grep(/\.md\z/).sort
  end

  on_page 'docs/guides/growing.md' do
    start_puma
    repeating(-> { get '/products' }) { %w[leaks why].each { follow _1 } }
    change 'app/products_controller.rb'
    start_puma
    repeating(-> { get '/products' }) { follow 'leaks' }
  end

  on_page 'docs/guides/requests.md' do
    visit = -> { [*['/orders'] * 3, '/export'].each { get _1 } }
    start_puma
    follow 'attach'
    visit.call
    %w[report entry detach].each { follow _1 }
    change 'app/exports_controller.rb'
    start_puma
    follow 'attach'
    visit.call
    %w[detach diff].each { follow _1 }
  end

  on_page 'docs/guides/oom.md' do
    group = cgroup(memory: LIMIT)
    start_puma(through: group.prefix)
    follow 'attach'
    wait_until('the keeper has begun') { Dir.glob("#{state_folder}/*.log").any? { File.read(_1).include?('the tables may grow') } }
    assert_killed_by '/labels'
    refute_includes follow('report'), '--by app', 'the gems made most of the objects, but none of the bytes'
    change 'app/labels_controller.rb'
    start_puma(through: group.prefix)
    follow 'attach'
    get '/labels'
    follow 'report'
    assert_equal 1, group.oom_kills
  end

  on_page 'docs/guides/boot.md' do
    start_puma
    %w[heap run require].each { follow _1 }
    change 'app/postcodes.rb'
    %w[run diff].each { follow _1 }
  end

  on_page 'docs/guides/workers.md' do
    start_puma(workers: 2)
    before = cluster_size(follow('maps'))
    change 'config/puma.rb'
    start_puma(workers: 2)
    assert_operator cluster_size(follow('maps')), :<, before * 0.8
  end

  on_page 'docs/guides/sidekiq.md' do
    start_sidekiq
    follow 'attach'
    perform 'SalesReportJob'
    repeating(-> { perform 'InvoiceJob' }) { %w[entry leaks].each { follow _1 } }
    change 'jobs/invoice_job.rb'
    start_sidekiq
    repeating(-> { perform 'InvoiceJob' }) { follow 'leaks' }
  end

  on_page 'docs/guides/ci.md' do
    %w[run --budget].each { follow _1 }
    change 'app/orders_controller.rb'
    follow 'run'
    follow '--fail-above', status: 3
    change 'app/orders_controller.rb'
    %w[run --fail-above].each { follow _1 }
  end

  on_page 'docs/guides/fleet.md' do
    start_puma(through: cgroup(memory: LIMIT).prefix)
    command = next_command('watch')
    FileUtils.touch(log = File.join(folder, 'watch.log'))
    # Without a threshold, no analysis races with the kill.
    line = "exec #{command.line.sub('9469', '0')} --snapshot-at 1G >#{log} 2>&1"
    watch = start(['bash', '-c', line], ready: false, env: shell_env, chdir: workplace)
    wait_until('the server is watched') { File.read(log).include?('is being watched') }
    metrics = Net::HTTP.start(Servers::HOST, File.read(log)[/metrics .*:(\d+)/, 1], nil) { _1.get('/metrics').body }
    assert_shows next_command('/metrics'), metrics
    assert_killed_by '/labels'
    wait_until('there is an incident') { File.read(log).include?('-death-') }
    assert_shows command, File.read(log)
    follow 'report'
    Process.kill(:TERM, watch.pid)
    assert_predicate watch.finish, :success?
  end

  private

  # Takes the place of the one before, as a deploy does. Returns the first line that matches `ready`.
  def start_server(command, ready, **options)
    @server&.kill
    @server = start(command, ready: false, chdir: workplace, err: %i[child out], **options)
    self.pid = @server.pid
    await_line(ready)
  end

  def await_line(pattern) = loop { pattern.match(@server.read_line)&.then { return _1 } }

  def start_puma(workers: 0, through: [])
    command = [*through, 'puma', '--workers', workers.to_s, '--bind', "tcp://#{Servers::HOST}:0"]
    @port = start_server(command, /Listening on http:.*:(\d+)/)[1].to_i
    workers.times { await_line(/Worker .* booted/) }
    get '/orders'
  end

  def get(path)
    Net::HTTP.start(Servers::HOST, @port, nil, max_retries: 0) { assert_equal '200', _1.get(path).code }
  end

  def assert_killed_by(path)
    assert_raises(EOFError, Errno::ECONNRESET) { get path }
    assert_equal Signal.list['KILL'], @server.finish.termsig
  end

  def start_sidekiq
    @redis ||= TCPSocket.new(Servers::HOST, Servers.redis)
    start_server(%w[sidekiq --concurrency 2 --environment development --require ./config/sidekiq.rb], /Running in ruby/,
                 env: { 'REDIS_URL' => "redis://#{Servers::HOST}:#{Servers.redis}" })
    perform 'InvoiceJob'
  end

  # Returns when the job is done.
  def perform(job)
    @redis.write("LPUSH queue:default '#{JSON.generate(class: job, args: [], jid: 'test')}'\r\n")
    assert_match(/\A:\d/, @redis.gets)
    await_line(/\bdone\b/)
  end

  # Does the work over and over for as long as the block runs.
  def repeating(work)
    ended = false
    worker = Thread.new { work.call until ended || !sleep(0.003) }
    yield
  ensure
    ended = true
    worker.join
  end

  def cluster_size(text) = Float(text[/^Cluster .* it takes (\S+) MiB/, 1])
end
