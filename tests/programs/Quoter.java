// A thread that quotes each millisecond, beside a large heap. Each line of input collects that.
import java.io.BufferedReader;
import java.io.InputStreamReader;

public class Quoter {
	static Object[] book = new Object[4_000_000];
	static volatile long longest;

	public static void main(String[] arguments) throws Exception {
		for (int i = 0; i < book.length; i++)
			book[i] = new int[2];
		System.gc();
		new Thread(() -> {
			for (long last = System.nanoTime();;) {
				try {
					Thread.sleep(1);
				} catch (InterruptedException ended) {
					return;
				}
				long now = System.nanoTime();
				longest = Math.max(longest, now - last);
				last = now;
			}
		}, "quotes").start();
		System.out.println("ready");
		BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
		while (input.readLine() != null) {
			longest = 0;
			System.gc();
			Thread.sleep(20);
			System.out.println(longest);
		}
		System.exit(0);
	}
}
